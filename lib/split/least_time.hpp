#pragma once

#include <gpuctx/range.hpp>
#include <gpuctx/running_total.hpp>

#include <functional>
#include <span>
#include <variant>

namespace gpuctx::detail {

/// The cost of a range whose ends are multiples of the granularity, or n. Finite, and not negative.
using CostOf = std::function<double(Range)>;

/// A function; or, faster to search, the cost before each granule and then the total; or a user's totals.
using Costs = std::variant<CostOf, std::span<const double>, RunningTotal>;

/// The most items that shares within these capacities can cover, up to n. Shares of weight 0 hold nothing.
Index mostThatFits(Index n, Index granularity, std::span<const double> weights,
                   std::span<const Index> capacities);

/// Writes where each share ends in a contiguous split with the least finishing time. The weights must be
/// valid and the items must fit; no capacities means no limits. If a longer range can cost less than a
/// shorter one, the result is still a cover within the capacities, but perhaps not the best.
void divideForLeastTime(Index n, Index granularity, std::span<const double> weights,
                        std::span<const Index> capacities, const Costs& costs, std::span<Index> ends);

}  // namespace gpuctx::detail
