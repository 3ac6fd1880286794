#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/item_costs.hpp>
#include <gpuctx/range.hpp>
#include <gpuctx/running_total.hpp>
#include <gpuctx/score.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace gpuctx {

/// How `GpuContext::split`, `Balancer` and `divide` size the shares.
struct SplitOptions {
  /// Relative speeds, one per active device. A device with weight 0 gets no items. If empty, the devices'
  /// scores are used.
  std::vector<double> weights = {};
  /// Every boundary between shares is a multiple of this number, or is n.
  Index granularity = 1;
  /// The relative cost of each item. If empty, all items cost the same.
  ItemCosts costs = {};
  /// The maximum number of items for each active device. If empty, there is no limit.
  std::vector<Index> capacities = {};
  /// The costs as prefix sums, such as CSR row pointers. Give either this or `costs`.
  RunningTotal runningCosts = {};
  /// The score to use if `weights` is empty.
  Score score = Score::fp32;
  /// The device memory that each item needs. If it is not 0, each share must also fit in its device's free
  /// memory. Querying that starts the devices.
  std::size_t bytesPerItem = 0;
};

/// Computes a split without any GPU: one range per weight, in order, which together cover [0, n).
///
/// If all items cost the same and no capacity is reached, each range is within `granularity` items of its
/// ideal size. Otherwise the result minimizes the finishing time, where a range's time is its cost divided by
/// its weight. The options `score` and `bytesPerItem` need devices, and are ignored here.
GPUCTX_API std::vector<Range> divide(Index n, const SplitOptions& options);

}  // namespace gpuctx
