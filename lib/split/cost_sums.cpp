#include "split/cost_sums.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"

namespace gpuctx::detail {

double largestOf(std::span<const double> values, const char* what) {
  double largest = 0;
  for (const double& value : values) {
    if (!std::isfinite(value) || value < 0) {
      throwInvalid("{0} {1} is {2}, but a {0} must be finite and not negative", what, &value - values.data(),
                   value);
    }
    largest = std::max(largest, value);
  }
  return largest;
}

CostSums::CostSums(std::span<const double> costs, Index step)
    : costs_(costs), step_(step), sums_(static_cast<std::size_t>((std::ssize(costs) - 1) / step) + 2) {
  if (addUp() && sums_.back() > 0x1p-64 && sums_.back() < 0x1p64) return;
  const double largest = largestOf(costs, "cost");
  if (largest == 0) return;
  // Scaling by a power of two rounds nothing, and keeps sums and times finite.
  scale_ = std::ldexp(1.0, -std::max(std::ilogb(largest), -1000));
  addUp();
}

double CostSums::before(Index item) const {
  if (item == std::ssize(costs_)) return sums_.back();
  double sum = sums_[item / step_];
  for (Index i = item - item % step_; i < item; ++i) sum += costs_[i] * scale_;
  return sum;
}

/// False if a cost is negative.
bool CostSums::addUp() {
  const double scale = scale_;
  double sum = 0;
  bool negative = false;
  Index i = 0;
  for (double& kept : std::span(sums_).subspan(1)) {
    for (const Index end = i + std::min(step_, std::ssize(costs_) - i); i < end; ++i) {
      sum += costs_[i] * scale;
      negative |= costs_[i] < 0;
    }
    kept = sum;
  }
  return !negative;
}

CostOf costOfRanges(CostSums sums) {
  return [sums = std::move(sums)](Range range) { return sums.before(range.end) - sums.before(range.begin); };
}

CostOf knownCosts(std::span<const double> costs, Index granularity) {
  if (costs.empty()) return {};
  CostSums sums(costs, granularity);
  return sums.sums().back() > 0 ? costOfRanges(std::move(sums)) : CostOf{};
}

}  // namespace gpuctx::detail
