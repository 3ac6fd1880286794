#pragma once

#include <span>
#include <vector>

#include "split/least_time.hpp"

namespace gpuctx::detail {

/// How long a device took for a range, and the relative error of that time.
struct Timing {
  std::size_t device;
  Range range;
  double seconds;
  double error;
};

/// Speeds and costs that explain some timings: a range takes `cost(range) / speeds[device]` seconds.
struct CostFit {
  std::vector<double> speeds;
  CostOf cost;
};

/// The most likely speeds and costs, given that speeds tend to follow `weights`, and costs to be `known`
/// times a factor that changes slowly along the items. The newest timings come last, and cover [0, n). The
/// result refers to `known`.
CostFit fitCosts(Index n, Index granularity, std::span<const double> weights, const CostOf& known,
                 std::span<const Timing> timings);

}  // namespace gpuctx::detail
