#pragma once

#include <gpuctx/range.hpp>

#include <functional>
#include <span>

namespace gpuctx::detail {

/// The cost of a range whose ends are multiples of the granularity, or n. It is finite and not negative.
using CostOf = std::function<double(Range)>;

/// The CostOf for items that all cost the same.
inline double uniformCost(Range range) { return static_cast<double>(range.size()); }

/// The most items that shares within these capacities can cover, up to n. Shares of weight 0 hold nothing.
Index mostThatFits(Index n, Index granularity, std::span<const double> weights,
                   std::span<const Index> capacities);

/// Writes where each share ends in a contiguous split with the least finishing time. The weights must be
/// valid and the items must fit. Empty capacities mean no limit. If a longer range can cost less than a
/// shorter one, the result still covers all items within the capacities, but may not be the best.
void divideForLeastTime(Index n, Index granularity, std::span<const double> weights,
                        std::span<const Index> capacities, const CostOf& cost, std::span<Index> ends);

}  // namespace gpuctx::detail
