#pragma once

#include "split/least_time.hpp"

namespace gpuctx::detail {

/// Throws if a value is negative or not finite, and returns the maximum. `what` names a value in the message.
double checkedMax(std::span<const double> values, const char* what);

/// Checks the costs, and returns a function that owns their prefix sums, one per granule. The function is
/// empty if no cost is positive.
CostOf summedCosts(std::span<const double> costs, Index granularity);

}  // namespace gpuctx::detail
