#include "split/run_times.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpuctx::detail {
namespace {

constexpr std::size_t runsKept = 16;
constexpr std::size_t scatterKept = 256;
/// A change is two runs in a row that are off the same way by this many times the noise, and this much.
constexpr double changeInNoise = 3.5;
constexpr double smallestChange = 0.02;

}  // namespace

std::vector<double> RunTimes::add(std::span<const double> seconds) {
  for (std::size_t d = 0; !runs_.empty() && d < seconds.size(); ++d) {
    if (seconds[d] > 0) scatter_.push_back(std::abs(std::log(seconds[d] / runs_.back()[d])));
  }
  while (scatter_.size() > scatterKept) scatter_.pop_front();
  runs_.emplace_back(seconds.begin(), seconds.end());
  if (runs_.size() > runsKept) runs_.pop_front();
  if (runs_.size() < 3) return {};

  const std::vector<double> before = typicalOf(runs_.size() - 2);
  const double limit = 1 + std::max(smallestChange, changeInNoise * noise());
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

/// The mean of the middle half. Of two runs it is the faster, since what disturbs a run slows it.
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

/// The median difference of two normal values is 0.95 of their deviation.
double RunTimes::noise() const {
  if (scatter_.empty()) return 0;
  std::vector<double> sorted(scatter_.begin(), scatter_.end());
  const auto middle = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::ranges::nth_element(sorted, middle);
  return *middle / 0.95;
}

double RunTimes::error() const {
  return noise() / std::sqrt(static_cast<double>(std::max<std::size_t>(1, runs_.size())));
}

}  // namespace gpuctx::detail
