#pragma once

#include <gpuctx/range.hpp>

#include <span>

namespace gpuctx::detail {

/// Divides n like items by valid weights for the least finishing time within capacities, into which they must
/// fit, and writes where each share ends.
void divideWithinCapacities(Index n, Index granularity, std::span<const double> weights,
                            std::span<const Index> capacities, std::span<Index> ends);

}  // namespace gpuctx::detail
