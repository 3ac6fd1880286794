#include "split/balance_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/floating_point_scope.hpp"
#include "core/tuning.hpp"
#include "split/cost_sums.hpp"
#include "split/divide.hpp"

namespace gpuctx::detail {
namespace {

/// A copy of the options' costs. A tiny cost is added to every item, so that no range costs nothing.
CostOf ownedCosts(Index n, const SplitOptions& options) {
  std::vector<double> differences;
  for (Index i = 0; !options.runningCosts.empty() && i < n; ++i) {
    differences.push_back(options.runningCosts.cost({i, i + 1}));
  }
  CostOf cost =
      summedCosts(differences.empty() ? options.costs : ItemCosts(differences), options.granularity);
  if (!cost) return uniformCost;
  const double minCost = 1e-6 * cost({0, n}) / static_cast<double>(n);
  return [cost = std::move(cost), minCost](Range range) {
    return cost(range) + minCost * static_cast<double>(range.size());
  };
}

}  // namespace

BalanceModel::BalanceModel(Index n, const SplitOptions& options)
    : n_(n),
      granularity_(options.granularity),
      weights_(options.weights),
      capacities_(options.capacities),
      ranges_(gpuctx::divide(n, options)),
      speeds_(weights_),
      excluded_(weights_.size()) {
  const FloatingPointScope noTraps;
  knownCost_ = ownedCosts(n, options);
  for (const double fastest = std::ranges::max(weights_); double& speed : speeds_) speed /= fastest;
}

void BalanceModel::observe(std::span<const double> seconds) {
  const FloatingPointScope noTraps;
  std::vector<double> run(ranges_.size(), 0.0);
  for (std::size_t d = 0; d < run.size(); ++d) {
    if (ranges_[d].empty()) continue;
    if (!std::isnormal(seconds[d]) || seconds[d] < 0) return;
    run[d] = seconds[d];
  }
  // A change of time on the same items is attributed to the device. Scaling its earlier times keeps what they
  // show about the costs.
  const std::vector<double> factors = times_.add(run);
  for (TimedSplit& old : history_) {
    for (std::size_t d = 0; d < factors.size(); ++d) old.seconds[d] *= factors[d];
  }
  if (!factors.empty()) movesSinceChange_ = 0;
  hasNewTimes_ = n_ > 0;
  runsSinceTrial_ = std::min(runsSinceTrial_ + 1, tuning::maxRunsBetweenTrials);
}

/// By what fraction noise alone can make the slowest device exceed the mean.
double BalanceModel::tolerance() const {
  return std::max(tuning::minGain,
                  times_.error() * (1.5 + std::sqrt(2 * std::log(static_cast<double>(ranges_.size())))));
}

bool BalanceModel::rebalance() {
  const FloatingPointScope noTraps;
  if (!std::exchange(hasNewTimes_, false)) return false;
  TimedSplit now{ranges_, times_.typical(), times_.error()};
  if (const auto tried = std::exchange(onTrial_, std::nullopt); tried && endTrial(*tried, now)) return true;
  auto next = improve(now);
  if (!next) next = tryIdleDevice();
  if (!next) return false;
  history_.push_back(std::move(now));
  settledSeconds_ = 0;
  ++movesSinceChange_;
  if (history_.size() > tuning::splitsKept) {
    // Costs can be too irregular to fit. If none of the recorded splits gained anything, keep the best.
    const auto time = [](const TimedSplit& old) { return std::ranges::max(old.seconds); };
    const TimedSplit& best = *std::ranges::min_element(history_, {}, time);
    if (!onTrial_ && movesSinceChange_ > tuning::splitsKept &&
        time(history_.front()) < time(best) * (1 + tuning::minGain)) {
      next = best.ranges;
      settledSeconds_ = time(best);
    }
    history_.pop_front();
  }
  const bool moved = *next != ranges_;
  ranges_ = std::move(*next);
  times_.clear();
  return moved;
}

void BalanceModel::adopt(std::vector<Range> ranges) {
  if (ranges == ranges_) return;
  ranges_ = std::move(ranges);
  times_.clear();
  hasNewTimes_ = false;
}

std::optional<std::vector<Range>> BalanceModel::improve(const TimedSplit& now) {
  double work = 0;
  double speed = 0;
  for (std::size_t d = 0; d < ranges_.size(); ++d) {
    work += now.seconds[d] * speeds_[d];
    speed += excluded_[d] ? 0 : speeds_[d];
  }
  const double time = std::ranges::max(now.seconds);
  const double imbalance = time * speed / work - 1;
  if (imbalance < tolerance() || std::abs(time / settledSeconds_ - 1) < tolerance()) return {};
  // If the last move gained little, the rest may be noise. Timing the same split again will show that.
  if (!times_.knowsNoise() && imbalance < tuning::plausibleNoise && !history_.empty() &&
      imbalance > lastImbalance_ * 0.7)
    return {};
  lastImbalance_ = imbalance;

  const CostFit model = fit(now);
  speeds_ = model.speeds;
  for (std::size_t d = 0; d < ranges_.size(); ++d) {
    if (weights_[d] == 0) speeds_[d] = 0;
  }
  const auto worst = static_cast<std::size_t>(std::ranges::max_element(now.seconds) - now.seconds.begin());
  if (onlySlowsTheJob(worst, now, model)) {
    excluded_[worst] = true;
    runsSinceTrial_ = 0;
  }
  std::vector<Range> next = divideBy(model.cost, speeds_);
  const auto finish = [&](const std::vector<Range>& ranges) {
    double latest = 0;
    for (std::size_t d = 0; d < ranges.size(); ++d)
      latest = std::max(latest, model.cost(ranges[d]) / model.speeds[d]);
    return latest;
  };
  if (next != ranges_ && (excluded_[worst] || finish(next) * (1 + tuning::minGain / 2) < finish(ranges_)))
    return next;
  settledSeconds_ = time;
  return {};
}

/// Whether the slowest device should be excluded. That is so if less work twice failed to make it faster, and
/// the others could finish the whole job before it finishes its share.
bool BalanceModel::onlySlowsTheJob(std::size_t device, const TimedSplit& now, const CostFit& fit) const {
  if (history_.size() < 2) return false;
  // A single failure may only mean that its range shrank around a peak of cost.
  for (const TimedSplit* after = &now;
       const TimedSplit* before : {&history_.back(), &history_[history_.size() - 2]}) {
    if (before->ranges[device].empty()) return false;
    const double costRatio = knownCost_(after->ranges[device]) / knownCost_(before->ranges[device]);
    if (costRatio > 0.95 || after->seconds[device] / before->seconds[device] < std::pow(costRatio, 0.25))
      return false;
    after = before;
  }
  std::vector<double> others = speeds_;
  for (std::size_t d = 0; d < others.size(); ++d) {
    if (d == device || excluded_[d]) others[d] = 0;
  }
  if (mostThatFits(n_, granularity_, others, capacities_) < n_) return false;
  const double secondsWithout = fit.cost({0, n_}) / std::reduce(others.begin(), others.end());
  const double fraction = knownCost_(now.ranges[device]) / knownCost_({0, n_});
  const double fairFraction = weights_[device] / std::reduce(weights_.begin(), weights_.end());
  return fraction < fairFraction / 8 && secondsWithout * (1 + tolerance()) < now.seconds[device];
}

std::optional<std::vector<Range>> BalanceModel::tryIdleDevice() {
  if (runsSinceTrial_ < runsBetweenTrials_) return {};
  for (std::size_t step = 1; step <= ranges_.size(); ++step) {
    const std::size_t d = (lastTried_ + step) % ranges_.size();
    if (!ranges_[d].empty() || weights_[d] == 0 || (!capacities_.empty() && capacities_[d] < granularity_))
      continue;
    lastTried_ = d;
    runsSinceTrial_ = 0;
    const bool wasExcluded = excluded_[d];
    excluded_[d] = false;
    // A trial should cost little, so the device gets a sixteenth of its normal share, or at least a granule.
    const CostFit model = fit({ranges_, times_.typical(), times_.error()});
    std::vector<double> speeds = speeds_;
    speeds[d] = std::max(weights_[d] / std::ranges::max(weights_), 1e-6) * std::ranges::max(speeds_) / 16;
    for (int doubling = 0; doubling < 32; ++doubling, speeds[d] *= 2) {
      std::vector<Range> next = divideBy(model.cost, speeds);
      if (next[d].empty()) continue;
      onTrial_ = d;
      return next;
    }
    excluded_[d] = wasExcluded;
    break;
  }
  return {};
}

/// If the device on trial delayed the others, restores the split from before the trial and returns true.
bool BalanceModel::endTrial(std::size_t device, const TimedSplit& now) {
  runsBetweenTrials_ = std::min(2 * runsBetweenTrials_, tuning::maxRunsBetweenTrials);
  if (now.seconds[device] < std::ranges::max(history_.back().seconds)) {
    for (TimedSplit& old : history_) old.seconds[device] = 0;  // these times are outdated
    speeds_[device] = std::ranges::max(speeds_) * weights_[device] / std::ranges::max(weights_);
    return false;
  }
  excluded_[device] = true;
  ranges_ = std::move(history_.back().ranges);
  history_.pop_back();
  times_.clear();
  return true;
}

CostFit BalanceModel::fit(const TimedSplit& now) const {
  std::vector<Timing> timings;
  for (std::size_t age = history_.size() + 1; age-- > 0;) {
    const TimedSplit& split = age == 0 ? now : history_[history_.size() - age];
    // A split that was timed before the noise was known has no error yet, and counts as a single run.
    const double noise =
        split.error > 0 ? split.error : times_.error() * std::sqrt(static_cast<double>(times_.count()));
    const double error =
        std::hypot(noise, tuning::minTimingError + tuning::timingErrorPerSplit * static_cast<double>(age));
    for (std::size_t d = 0; d < split.ranges.size(); ++d) {
      if (split.seconds[d] > 0 && (age == 0 || !excluded_[d]))
        timings.push_back({d, split.ranges[d], split.seconds[d], error});
    }
  }
  return fitCosts(n_, granularity_, weights_, knownCost_, timings);
}

std::vector<Range> BalanceModel::divideBy(const CostOf& cost, std::vector<double> speeds) const {
  for (std::size_t d = 0; d < speeds.size(); ++d) {
    if (excluded_[d]) speeds[d] = 0;
  }
  std::vector<Index> ends(speeds.size());
  divideForLeastTime(n_, granularity_, speeds, capacities_, cost, ends);
  return rangesFrom(ends);
}

std::vector<double> BalanceModel::weights() const {
  const FloatingPointScope noTraps;
  if (n_ == 0) return weights_;
  std::vector<double> weights(ranges_.size());
  for (std::size_t d = 0; d < weights.size(); ++d) {
    // An idle device keeps a tiny weight, so that a Balancer that starts from these weights will try it.
    weights[d] = weights_[d] == 0
                     ? 0
                     : std::max(knownCost_(ranges_[d]) / knownCost_({0, n_}), 1e-3 / static_cast<double>(n_));
  }
  return weights;
}

}  // namespace gpuctx::detail
