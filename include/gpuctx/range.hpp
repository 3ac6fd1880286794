#pragma once

#include <gpuctx/export.hpp>

#include <cstdint>
#include <iosfwd>

namespace gpuctx {

using Index = std::int64_t;

/// The items begin, begin + 1, ..., end - 1.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(Index item) const { return begin <= item && item < end; }
  friend constexpr bool operator==(Range, Range) = default;
};

/// Prints "[begin, end)".
GPUCTX_API std::ostream& operator<<(std::ostream& out, Range range);

}  // namespace gpuctx
