#include <gpuctx/split.hpp>

#include <algorithm>
#include <functional>
#include <ostream>
#include <utility>

#include "core/errors.hpp"

namespace gpuctx {

using detail::throwInvalid;

Split::Split(std::vector<Share> shares) : shares_(std::move(shares)) {
  const Share* last = nullptr;
  for (const Share& share : shares_) {
    const auto [begin, end] = share.range;
    if (share.device < 0) throwInvalid("a share names GPU {}, but ids start at 0", share.device);
    if (begin < 0 || end < begin) {
      throwInvalid("GPU {} has the range [{}, {}), but 0 <= begin <= end must hold", share.device, begin,
                   end);
    }
    if (last && last->range.end != begin) {
      throwInvalid("GPU {} begins at item {}, but the share before it ends at {}", share.device, begin,
                   last->range.end);
    }
    last = &share;
  }
  std::vector<Share> sorted = shares_;
  std::ranges::sort(sorted, {}, &Share::device);
  const auto twice = std::ranges::adjacent_find(sorted, {}, &Share::device);
  if (twice != sorted.end()) throwInvalid("GPU {} has two shares, but may have only one", twice->device);
}

const Share& Split::operator[](std::size_t position) const {
  if (position >= size()) throwInvalid("share {} requested, but the split has only {}", position, size());
  return shares_[position];
}

Range Split::range() const {
  return shares_.empty() ? Range{} : Range{shares_.front().range.begin, shares_.back().range.end};
}

Range Split::rangeOf(int device) const {
  const auto share = std::ranges::find(shares_, device, &Share::device);
  return share == shares_.end() ? Range{} : share->range;
}

int Split::owner(Index item) const {
  const Range all = range();
  if (!all.contains(item))
    throwInvalid("item {} requested, but the split covers [{}, {})", item, all.begin, all.end);
  return std::ranges::upper_bound(shares_, item, {}, [](const Share& share) { return share.range.end; })
      ->device;
}

std::ostream& operator<<(std::ostream& out, Share share) {
  return out << fmt::format("GPU {}: ", share.device) << share.range;
}

std::ostream& operator<<(std::ostream& out, const Split& split) {
  const char* separator = "";
  for (const Share& share : split) out << std::exchange(separator, ", ") << share;
  return out;
}

}  // namespace gpuctx
