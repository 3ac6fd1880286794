#include "split/divide.hpp"

#include <algorithm>
#include <cmath>

#include "core/reject.hpp"
#include "core/scratch.hpp"
#include "split/proportional.hpp"

namespace gpuctx::detail {
namespace {

/// Rejects a negative or non-finite value, and returns the largest.
double largestOf(std::span<const double> values, const char* what) {
  double largest = 0;
  for (const double& value : values) {
    if (!(value >= 0) || std::isinf(value)) {
      reject("{0} {1} is {2}, but a {0} must be finite and not negative", what, &value - values.data(),
             value);
    }
    largest = std::max(largest, value);
  }
  return largest;
}

void validateCapacities(Index n, Index granularity, std::span<const double> weights,
                        std::span<const Index> capacities) {
  if (capacities.size() != weights.size()) {
    reject("{} capacities given, but there are {} shares", capacities.size(), weights.size());
  }
  for (const Index& capacity : capacities) {
    if (capacity < 0)
      reject("capacity {} is {}, but must not be negative", &capacity - capacities.data(), capacity);
  }
  if (const Index room = mostThatFits(n, 1, weights, capacities); room < n) {
    reject("{} items do not fit: the capacities of the shares with a weight add up to {}", n, room);
  }
  if (const Index room = mostThatFits(n, granularity, weights, capacities); room < n) {
    reject("{} items would fit, but with a granularity of {} only {} do", n, granularity, room);
  }
}

bool within(std::span<const Index> capacities, std::span<const Index> ends) {
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    if (ends[i] - (i > 0 ? ends[i - 1] : 0) > capacities[i]) return false;
  }
  return true;
}

}  // namespace

void validate(Index n, Index granularity, std::span<const double> weights) {
  if (n < 0) reject("{} items given, but the count must not be negative", n);
  if (granularity < 1) reject("the granularity is {}, but must be at least 1", granularity);
  if (weights.empty()) reject("no weights given, but a split needs at least one");
  if (largestOf(weights, "weight") == 0)
    reject("all {} weights are 0, but one must be positive", weights.size());
}

CostOf knownCosts(Index n, const SplitOptions& options) {
  const auto items = static_cast<std::size_t>(n);
  if (const RunningTotal& totals = options.runningCosts; !totals.empty()) {
    if (!options.costs.empty()) reject("both costs and runningCosts are given, but only one may be");
    if (totals.size() != items + 1) {
      reject("runningCosts has {} entries, but {} items need {}", totals.size(), n, items + 1);
    }
    if (totals.cost({0, n}) == 0) return {};
    return [totals](Range range) { return totals.cost(range); };
  }
  if (options.costs.empty()) return {};
  if (options.costs.size() != items)
    reject("{} costs given, but there are {} items", options.costs.size(), n);
  const double largest = largestOf(options.costs, "cost");
  if (largest == 0) return {};

  // Scaling by a power of two rounds nothing, and keeps the sum finite.
  const double scale = std::ldexp(1.0, -std::max(std::ilogb(largest), -1000));
  const Index granularity = std::min(options.granularity, n);
  std::vector<double> totals{0.0};
  totals.reserve(static_cast<std::size_t>(n / granularity) + 2);
  double total = 0;
  for (Index i = 0; i < n;) {
    for (const Index end = std::min(n, i + granularity); i < end; ++i) total += options.costs[i] * scale;
    totals.push_back(total);
  }
  return [totals = std::move(totals), granularity](Range range) {
    return totals[(range.end + granularity - 1) / granularity] -
           totals[(range.begin + granularity - 1) / granularity];
  };
}

void divide(Index n, const SplitOptions& options, std::span<const double> weights,
            std::span<const Index> capacities, std::span<Index> ends) {
  validate(n, options.granularity, weights);
  if (!capacities.empty()) validateCapacities(n, options.granularity, weights, capacities);
  CostOf cost = knownCosts(n, options);
  if (!cost) {
    divideInProportion(n, options.granularity, weights, ends);
    if (within(capacities, ends)) return;
  }
  divideForLeastTime(n, options.granularity, weights, capacities, cost, ends);
}

std::vector<Range> rangesFrom(std::span<const Index> ends) {
  std::vector<Range> ranges(ends.size());
  for (std::size_t i = 0; i < ends.size(); ++i) ranges[i] = {i > 0 ? ends[i - 1] : 0, ends[i]};
  return ranges;
}

}  // namespace gpuctx::detail

std::vector<gpuctx::Range> gpuctx::divide(Index n, const SplitOptions& options) {
  detail::Scratch<Index> ends(options.weights.size());
  detail::divide(n, options, options.weights, options.capacities, ends);
  return detail::rangesFrom(ends);
}
