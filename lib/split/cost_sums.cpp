#include "split/cost_sums.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/bytes.hpp"
#include "core/errors.hpp"

namespace gpuctx::detail {

double checkedMax(std::span<const double> values, const char* what) {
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

CostOf summedCosts(std::span<const double> costs, Index granularity) {
  const double largest = checkedMax(costs, "cost");
  if (largest == 0) return {};
  // Scaling by a power of two is exact, and keeps the sums finite.
  const double scale = std::ldexp(1.0, -std::max(std::ilogb(largest), -1000));
  const Index n = std::ssize(costs);
  std::vector<double> sums(divideUp(n, granularity) + 1);
  double sum = 0;
  for (Index item = 0; double& sumAfterGranule : std::span(sums).subspan(1)) {
    for (const Index end = item + std::min(granularity, n - item); item < end; ++item)
      sum += costs[item] * scale;
    sumAfterGranule = sum;
  }
  return [sums = std::move(sums), granularity](Range range) {
    return sums[divideUp(range.end, granularity)] - sums[divideUp(range.begin, granularity)];
  };
}

}  // namespace gpuctx::detail
