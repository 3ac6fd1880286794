#pragma once

#include <gpuctx/range.hpp>

#include <span>

namespace gpuctx::detail {

/// Divides n like items in proportion to valid weights, and writes where each share ends. Each share is its
/// ideal size rounded down or up to a granule; those that would finish soonest are the ones rounded up.
void divideInProportion(Index n, Index granularity, std::span<const double> weights, std::span<Index> ends);

}  // namespace gpuctx::detail
