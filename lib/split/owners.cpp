#include "split/owners.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/ranges.hpp"

namespace gpuctx::detail {

Range Owners::owned(std::size_t owner) const {
  const Range items = ranges_[owner];
  return items.empty() || periodic_ ? items : withOuterHalos(items, halo_, all());
}

void Owners::forEachRun(Range items, const Visit& visit) const {
  const Range whole = all();
  for (Index item = items.begin; item < items.end;) {
    const Index wrapped = (item - whole.begin) % whole.size();
    const Index source = periodic_ ? whole.begin + wrapped + (wrapped < 0 ? whole.size() : 0) : item;
    const auto owner = static_cast<std::size_t>(
        std::ranges::upper_bound(ranges_, std::clamp(source, whole.begin, whole.end - 1), {}, &Range::end) -
        ranges_.begin());
    const Range run{item, item + std::min(items.end - item, owned(owner).end - source)};
    visit(owner, run, source);
    item = run.end;
  }
}

void requireSameItems(Range current, Range given) {
  if (current != given)
    throwInvalid("an array of items [{}, {}) cannot move to a split of [{}, {})", current.begin, current.end,
                 given.begin, given.end);
}

}  // namespace gpuctx::detail
