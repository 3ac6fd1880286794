#pragma once

#include <gpuctx/range.hpp>

#include <span>

namespace gpuctx::detail {

/// Divides n items of equal cost in proportion to valid weights, and writes where each share ends. Each share
/// is its ideal size rounded down or up to a granule. Those that would finish soonest are rounded up.
void divideInProportion(Index n, Index granularity, std::span<const double> weights, std::span<Index> ends);

}  // namespace gpuctx::detail
