#include "split/divide.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "core/floating_point_scope.hpp"
#include "split/cost_sums.hpp"
#include "split/filling.hpp"
#include "split/proportional.hpp"

namespace gpuctx::detail {
namespace {

void validateCapacities(Index n, Index granularity, std::span<const double> weights,
                        std::span<const Index> capacities) {
  if (capacities.size() != weights.size()) {
    throwInvalid("{} capacities given, but there are {} shares", capacities.size(), weights.size());
  }
  for (const Index& capacity : capacities) {
    if (capacity < 0)
      throwInvalid("capacity {} is {}, but must not be negative", &capacity - capacities.data(), capacity);
  }
  const Index fitting = mostThatFits(n, granularity, weights, capacities);
  if (fitting == n) return;
  if (const Index room = mostThatFits(n, 1, weights, capacities); room < n) {
    throwInvalid("{} items do not fit: the capacities of the shares with a weight add up to {}", n, room);
  }
  throwInvalid("{} items would fit, but with a granularity of {} only {} do", n, granularity, fitting);
}

/// True if some share's ideal size is too far above its capacity for any rounding to help.
bool surelyBinds(Index n, Index granularity, std::span<const double> weights,
                 std::span<const Index> capacities) {
  if (capacities.empty()) return false;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    const double ideal = weights[i] / total * static_cast<double>(n);
    if (ideal * (1 - 1e-6) > static_cast<double>(capacities[i]) + static_cast<double>(granularity))
      return true;
  }
  return false;
}

bool within(std::span<const Index> capacities, std::span<const Index> ends) {
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    if (ends[i] - (i > 0 ? ends[i - 1] : 0) > capacities[i]) return false;
  }
  return true;
}

/// Rejects costs that do not match the items.
void validateCostCount(Index n, const SplitOptions& options) {
  const auto items = static_cast<std::size_t>(n);
  if (const RunningTotal& totals = options.runningCosts; !totals.empty()) {
    if (!options.costs.empty()) throwInvalid("both costs and runningCosts are given, but only one may be");
    if (totals.size() != items + 1) {
      throwInvalid("runningCosts has {} entries, but {} items need {}", totals.size(), n, items + 1);
    }
  }
  if (!options.costs.empty() && options.costs.size() != items)
    throwInvalid("{} costs given, but there are {} items", options.costs.size(), n);
}

/// False, with nothing written, if the options leave all items alike.
bool divideByCost(Index n, const SplitOptions& options, std::span<const double> weights,
                  std::span<const Index> capacities, std::span<Index> ends) {
  const Index granularity = options.granularity;
  if (const RunningTotal& totals = options.runningCosts; !totals.empty() && totals.cost({0, n}) > 0) {
    divideForLeastTime(n, granularity, weights, capacities, totals, ends);
    return true;
  }
  if (options.costs.empty()) return false;
  // Where shares are long the search reads few totals, and it is cheaper to redo those than to keep all.
  constexpr Index sparseStep = 32;
  const bool sparse = granularity < sparseStep && n / granularity / std::ssize(weights) > 256;
  CostSums sums(options.costs, sparse ? sparseStep : granularity);
  if (sums.before(n) == 0) return false;
  const Costs costs = sparse ? Costs(costOfRanges(std::move(sums))) : Costs(sums.sums());
  divideForLeastTime(n, granularity, weights, capacities, costs, ends);
  return true;
}

}  // namespace

void validate(Index n, Index granularity, std::span<const double> weights) {
  if (n < 0) throwInvalid("{} items given, but the count must not be negative", n);
  if (granularity < 1) throwInvalid("the granularity is {}, but must be at least 1", granularity);
  if (weights.empty()) throwInvalid("no weights given, but a split needs at least one");
  if (largestOf(weights, "weight") == 0)
    throwInvalid("all {} weights are 0, but one must be positive", weights.size());
}

void divide(Index n, const SplitOptions& options, std::span<const double> weights,
            std::span<const Index> capacities, std::span<Index> ends) {
  const FloatingPointScope noTraps;
  validate(n, options.granularity, weights);
  if (!capacities.empty()) validateCapacities(n, options.granularity, weights, capacities);
  validateCostCount(n, options);
  if (divideByCost(n, options, weights, capacities, ends)) return;
  if (!surelyBinds(n, options.granularity, weights, capacities)) {
    divideInProportion(n, options.granularity, weights, ends);
    if (within(capacities, ends)) return;
  }
  divideWithinCapacities(n, options.granularity, weights, capacities, ends);
}

std::vector<Range> rangesFrom(std::span<const Index> ends) {
  std::vector<Range> ranges(ends.size());
  for (std::size_t i = 0; i < ends.size(); ++i) ranges[i] = {i > 0 ? ends[i - 1] : 0, ends[i]};
  return ranges;
}

}  // namespace gpuctx::detail

std::vector<gpuctx::Range> gpuctx::divide(Index n, const SplitOptions& options) {
  std::vector<Index> ends(options.weights.size());
  detail::divide(n, options, options.weights, options.capacities, ends);
  return detail::rangesFrom(ends);
}
