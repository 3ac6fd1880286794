#include "split/balance_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/floating_point_scope.hpp"
#include "split/cost_sums.hpp"
#include "split/divide.hpp"

namespace gpuctx::detail {
namespace {

constexpr std::size_t splitsKept = 8;
/// No timing is trusted beyond this, and each move since adds as much doubt again: costs and speeds drift.
constexpr double leastError = 0.002;
constexpr double errorPerMove = 0.004;
/// A smaller gain is not worth moving data for.
constexpr double leastGain = 0.005;
/// An imbalance up to this may be noise, as long as the noise is not known.
constexpr double plausibleNoise = 0.15;

constexpr int longestBetweenTrials = 256;

double largest(const std::vector<double>& values) { return *std::ranges::max_element(values); }

/// The options' costs, owned, and with a trace of cost on every item so that no range is free.
CostOf ownedCosts(Index n, const SplitOptions& options) {
  std::vector<double> differences;
  for (Index i = 0; !options.runningCosts.empty() && i < n; ++i) {
    differences.push_back(options.runningCosts.cost({i, i + 1}));
  }
  CostOf cost =
      summedCosts(differences.empty() ? options.costs : ItemCosts(differences), options.granularity);
  if (!cost) return uniformCost;
  const double trace = 1e-6 * cost({0, n}) / static_cast<double>(n);
  return [cost = std::move(cost), trace](Range range) {
    return cost(range) + trace * static_cast<double>(range.size());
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
      benched_(weights_.size()) {
  const FloatingPointScope noTraps;
  known_ = ownedCosts(n, options);
  for (const double fastest = largest(weights_); double& speed : speeds_) speed /= fastest;
}

void BalanceModel::observe(std::span<const double> seconds) {
  const FloatingPointScope noTraps;
  std::vector<double> run(ranges_.size(), 0.0);
  for (std::size_t d = 0; d < run.size(); ++d) {
    if (ranges_[d].empty()) continue;
    if (!std::isnormal(seconds[d]) || seconds[d] < 0) return;
    run[d] = seconds[d];
  }
  // A change on the same items is put down to the device, so what earlier runs told of the costs still holds.
  const std::vector<double> factors = times_.add(run);
  for (Past& past : past_) {
    for (std::size_t d = 0; d < factors.size(); ++d) past.seconds[d] *= factors[d];
  }
  if (!factors.empty()) movesSinceChange_ = 0;
  hasNews_ = n_ > 0;
  runsSinceTrial_ = std::min(runsSinceTrial_ + 1, longestBetweenTrials);
}

/// How far past the mean the slowest device may be by chance alone.
double BalanceModel::tolerance() const {
  return std::max(leastGain,
                  times_.error() * (1.5 + std::sqrt(2 * std::log(static_cast<double>(ranges_.size())))));
}

bool BalanceModel::rebalance() {
  const FloatingPointScope noTraps;
  if (!std::exchange(hasNews_, false)) return false;
  Past now{ranges_, times_.typical(), times_.error()};
  if (const auto tried = std::exchange(onTrial_, std::nullopt); tried && endTrial(*tried, now)) return true;
  auto next = improve(now);
  if (!next) next = tryIdleDevice();
  if (!next) return false;
  past_.push_back(std::move(now));
  unbeaten_ = 0;
  ++movesSinceChange_;
  if (past_.size() > splitsKept) {
    // Costs can be too jagged to learn. If all the moves remembered have gained nothing, settle on the best.
    const auto time = [](const Past& past) { return largest(past.seconds); };
    const Past& best = *std::ranges::min_element(past_, {}, time);
    if (!onTrial_ && movesSinceChange_ > splitsKept && time(past_.front()) < time(best) * (1 + leastGain)) {
      next = best.ranges;
      unbeaten_ = time(best);
    }
    past_.pop_front();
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
  hasNews_ = false;
}

std::optional<std::vector<Range>> BalanceModel::improve(const Past& now) {
  double work = 0;
  double speed = 0;
  for (std::size_t d = 0; d < ranges_.size(); ++d) {
    work += now.seconds[d] * speeds_[d];
    speed += benched_[d] ? 0 : speeds_[d];
  }
  const double time = largest(now.seconds);
  const double imbalance = time * speed / work - 1;
  if (imbalance < tolerance() || std::abs(time / unbeaten_ - 1) < tolerance()) return {};
  // If the last move did little good, what is left may be noise. Timing the same split again tells.
  if (!times_.knowsNoise() && imbalance < plausibleNoise && !past_.empty() &&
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
    benched_[worst] = true;
    runsSinceTrial_ = 0;
  }
  std::vector<Range> next = divideBy(model.cost, speeds_);
  const auto finish = [&](const std::vector<Range>& ranges) {
    double latest = 0;
    for (std::size_t d = 0; d < ranges.size(); ++d)
      latest = std::max(latest, model.cost(ranges[d]) / model.speeds[d]);
    return latest;
  };
  if (next != ranges_ && (benched_[worst] || finish(next) * (1 + leastGain / 2) < finish(ranges_)))
    return next;
  unbeaten_ = time;
  return {};
}

/// True of the slowest device if less work twice failed to make it faster, and the others could take all that
/// it has in less time than they now wait for it.
bool BalanceModel::onlySlowsTheJob(std::size_t device, const Past& now, const CostFit& fit) const {
  if (past_.size() < 2) return false;
  // Once may mean that its range closed in on a peak of cost.
  for (const Past* after = &now; const Past* before : {&past_.back(), &past_[past_.size() - 2]}) {
    if (before->ranges[device].empty()) return false;
    const double shrunk = known_(after->ranges[device]) / known_(before->ranges[device]);
    if (shrunk > 0.95 || after->seconds[device] / before->seconds[device] < std::pow(shrunk, 0.25))
      return false;
    after = before;
  }
  std::vector<double> others = speeds_;
  for (std::size_t d = 0; d < others.size(); ++d) {
    if (d == device || benched_[d]) others[d] = 0;
  }
  if (mostThatFits(n_, granularity_, others, capacities_) < n_) return false;
  const double without = fit.cost({0, n_}) / std::reduce(others.begin(), others.end());
  const double part = known_(now.ranges[device]) / known_({0, n_});
  const double fairPart = weights_[device] / std::reduce(weights_.begin(), weights_.end());
  return part < fairPart / 8 && without * (1 + tolerance()) < now.seconds[device];
}

std::optional<std::vector<Range>> BalanceModel::tryIdleDevice() {
  if (runsSinceTrial_ < runsBetweenTrials_) return {};
  for (std::size_t step = 1; step <= ranges_.size(); ++step) {
    const std::size_t d = (lastTried_ + step) % ranges_.size();
    if (!ranges_[d].empty() || weights_[d] == 0 || (!capacities_.empty() && capacities_[d] < granularity_))
      continue;
    lastTried_ = d;
    runsSinceTrial_ = 0;
    const bool wasBenched = benched_[d];
    benched_[d] = false;
    // A small share, so that a trial costs little: a sixteenth of its weight's, or as much more as holds a
    // granule.
    const CostFit model = fit({ranges_, times_.typical(), times_.error()});
    std::vector<double> speeds = speeds_;
    speeds[d] = std::max(weights_[d] / largest(weights_), 1e-6) * largest(speeds_) / 16;
    for (int doubling = 0; doubling < 32; ++doubling, speeds[d] *= 2) {
      std::vector<Range> next = divideBy(model.cost, speeds);
      if (next[d].empty()) continue;
      onTrial_ = d;
      return next;
    }
    benched_[d] = wasBenched;
    break;
  }
  return {};
}

/// Goes back to the split before the trial, and returns true, if the device on trial held the others up.
bool BalanceModel::endTrial(std::size_t device, const Past& now) {
  runsBetweenTrials_ = std::min(2 * runsBetweenTrials_, longestBetweenTrials);
  if (now.seconds[device] < largest(past_.back().seconds)) {
    for (Past& past : past_) past.seconds[device] = 0;  // it has changed since
    speeds_[device] = largest(speeds_) * weights_[device] / largest(weights_);
    return false;
  }
  benched_[device] = true;
  ranges_ = std::move(past_.back().ranges);
  past_.pop_back();
  times_.clear();
  return true;
}

CostFit BalanceModel::fit(const Past& now) const {
  std::vector<Timing> timings;
  for (std::size_t age = past_.size() + 1; age-- > 0;) {
    const Past& split = age == 0 ? now : past_[past_.size() - age];
    // A single run's error was not known if it came before the noise was.
    const double noise =
        split.error > 0 ? split.error : times_.error() * std::sqrt(static_cast<double>(times_.count()));
    const double error = std::hypot(noise, leastError + errorPerMove * static_cast<double>(age));
    for (std::size_t d = 0; d < split.ranges.size(); ++d) {
      if (split.seconds[d] > 0 && (age == 0 || !benched_[d]))
        timings.push_back({d, split.ranges[d], split.seconds[d], error});
    }
  }
  return fitCosts(n_, granularity_, weights_, known_, timings);
}

std::vector<Range> BalanceModel::divideBy(const CostOf& cost, std::vector<double> speeds) const {
  for (std::size_t d = 0; d < speeds.size(); ++d) {
    if (benched_[d]) speeds[d] = 0;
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
    // An idle device keeps a trace of weight, so that a Balancer which starts from these will try it.
    weights[d] =
        weights_[d] == 0 ? 0 : std::max(known_(ranges_[d]) / known_({0, n_}), 1e-3 / static_cast<double>(n_));
  }
  return weights;
}

}  // namespace gpuctx::detail
