#pragma once

#include <gpuctx/range.hpp>

#include <algorithm>

namespace gpuctx::detail {

/// The items that are in both; empty if there are none.
inline Range common(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

inline Range withHalos(Range items, Index halo) { return {items.begin - halo, items.end + halo}; }

/// With those of its halos that lie beyond the two ends of `all`.
inline Range withOuterHalos(Range items, Index halo, Range all) {
  return {items.begin - (items.begin == all.begin ? halo : 0), items.end + (items.end == all.end ? halo : 0)};
}

}  // namespace gpuctx::detail
