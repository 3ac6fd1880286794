#pragma once

#include <algorithm>
#include <span>

namespace gpuctx::detail {

struct NextGranule {
  double time;  ///< when the share would finish with one more granule, from any origin and in any unit
  std::size_t share;

  bool operator<(const NextGranule& other) const {
    return time < other.time || (time == other.time && share < other.share);
  }
};

/// Moves the least `count` to the front, with the largest of those last.
inline void selectLeast(std::span<NextGranule> all, std::size_t count) {
  const auto end = all.begin() + static_cast<std::ptrdiff_t>(count);
  if (all.size() > 16) return std::nth_element(all.begin(), end - 1, all.end());
  for (auto next = all.begin(); next != end; ++next) std::iter_swap(next, std::min_element(next, all.end()));
}

}  // namespace gpuctx::detail
