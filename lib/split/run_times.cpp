#include "split/run_times.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/tuning.hpp"

namespace gpuctx::detail {

std::vector<double> RunTimes::add(std::span<const double> seconds) {
  for (std::size_t d = 0; !runs_.empty() && d < seconds.size(); ++d) {
    if (seconds[d] > 0) noiseSamples_.push_back(std::abs(std::log(seconds[d] / runs_.back()[d])));
  }
  while (noiseSamples_.size() > tuning::noiseSamplesKept) noiseSamples_.pop_front();
  runs_.emplace_back(seconds.begin(), seconds.end());
  if (runs_.size() > tuning::runsKept) runs_.pop_front();
  if (runs_.size() < 3) return {};

  const std::vector<double> before = typicalOf(runs_.size() - 2);
  const double limit = 1 + std::max(tuning::minChange, tuning::changeOverNoise * noise());
  std::vector<double> factors(seconds.size(), 1.0);
  bool changed = false;
  for (std::size_t d = 0; d < seconds.size(); ++d) {
    const auto [low, high] = std::minmax(seconds[d], runs_[runs_.size() - 2][d]);
    if (low <= before[d] * limit && high >= before[d] / limit) continue;
    factors[d] = (low + high) / 2 / before[d];
    changed = true;
  }
  if (!changed) return {};
  runs_.erase(runs_.begin(), runs_.end() - 2);
  return factors;
}

/// The mean of the middle half. Of two runs it is the faster, because a disturbance only slows a run.
std::vector<double> RunTimes::typicalOf(std::size_t oldest) const {
  std::vector<double> typical(runs_.front().size());
  std::vector<double> times(oldest);
  const auto trim = static_cast<std::ptrdiff_t>((oldest + 1) / 4);
  for (std::size_t d = 0; d < typical.size(); ++d) {
    for (std::size_t run = 0; run < oldest; ++run) times[run] = runs_[run][d];
    std::ranges::sort(times);
    const std::span middle(times.begin() + trim, oldest == 2 ? times.begin() + 1 : times.end() - trim);
    typical[d] = std::reduce(middle.begin(), middle.end()) / static_cast<double>(middle.size());
  }
  return typical;
}

/// The median difference of two normally distributed values is 0.95 standard deviations.
double RunTimes::noise() const {
  if (noiseSamples_.empty()) return 0;
  std::vector<double> sorted(noiseSamples_.begin(), noiseSamples_.end());
  const auto middle = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::ranges::nth_element(sorted, middle);
  return *middle / 0.95;
}

double RunTimes::error() const {
  return noise() / std::sqrt(static_cast<double>(std::max<std::size_t>(1, runs_.size())));
}

}  // namespace gpuctx::detail
