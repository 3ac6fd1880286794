#include "split/divide.hpp"

#include "core/errors.hpp"
#include "core/floating_point_scope.hpp"
#include "split/cost_sums.hpp"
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

bool fitsCapacities(std::span<const Index> capacities, std::span<const Index> ends) {
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    if (ends[i] - (i > 0 ? ends[i - 1] : 0) > capacities[i]) return false;
  }
  return true;
}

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

/// Empty if all items cost the same.
CostOf givenCosts(Index n, const SplitOptions& options) {
  const RunningTotal& totals = options.runningCosts;
  if (totals.empty() || totals.cost({0, n}) == 0) return summedCosts(options.costs, options.granularity);
  return [&totals](Range range) { return totals.cost(range); };
}

}  // namespace

void validate(Index n, Index granularity, std::span<const double> weights) {
  if (n < 0) throwInvalid("{} items given, but the count must not be negative", n);
  if (granularity < 1) throwInvalid("the granularity is {}, but must be at least 1", granularity);
  if (weights.empty()) throwInvalid("no weights given, but a split needs at least one");
  if (checkedMax(weights, "weight") == 0)
    throwInvalid("all {} weights are 0, but one must be positive", weights.size());
}

std::vector<Range> divide(Index n, const SplitOptions& options, std::span<const double> weights,
                          std::span<const Index> capacities) {
  const FloatingPointScope noTraps;
  validate(n, options.granularity, weights);
  if (!capacities.empty()) validateCapacities(n, options.granularity, weights, capacities);
  validateCostCount(n, options);
  std::vector<Index> ends(weights.size());
  CostOf cost = givenCosts(n, options);
  if (!cost) {
    divideInProportion(n, options.granularity, weights, ends);
    if (fitsCapacities(capacities, ends)) return rangesFrom(ends);
    cost = uniformCost;
  }
  divideForLeastTime(n, options.granularity, weights, capacities, cost, ends);
  return rangesFrom(ends);
}

std::vector<Range> rangesFrom(std::span<const Index> ends) {
  std::vector<Range> ranges(ends.size());
  for (std::size_t i = 0; i < ends.size(); ++i) ranges[i] = {i > 0 ? ends[i - 1] : 0, ends[i]};
  return ranges;
}

}  // namespace gpuctx::detail

std::vector<gpuctx::Range> gpuctx::divide(Index n, const SplitOptions& options) {
  return detail::divide(n, options, options.weights, options.capacities);
}
