#pragma once

#include <gpuctx/divide.hpp>

#include <deque>
#include <optional>

#include "split/cost_fit.hpp"
#include "split/run_times.hpp"

namespace gpuctx::detail {

/// The policy of `Balancer`: it is told how long each share took, and moves the split. It has no clock.
class BalanceModel {
 public:
  /// Begins at `divide(n, options)`, and copies what it needs of the options.
  BalanceModel(Index n, const SplitOptions& options);

  const std::vector<Range>& ranges() const { return ranges_; }
  /// The times of one run of `ranges()`. If any share with items has no finite positive time, it is ignored.
  void observe(std::span<const double> seconds);
  /// True if `ranges()` changed.
  bool rebalance();
  /// Goes on from these ranges, where copies of the model have to agree.
  void adopt(std::vector<Range> ranges);
  /// Weights with which `divide` gives about the present ranges.
  std::vector<double> weights() const;

 private:
  /// A split that was left, and its times.
  struct Past {
    std::vector<Range> ranges;
    std::vector<double> seconds;
    double error;
  };

  std::optional<std::vector<Range>> improve(const Past& now);
  std::optional<std::vector<Range>> tryIdleDevice();
  bool endTrial(std::size_t device, const Past& now);
  bool onlySlowsTheJob(std::size_t device, const Past& now, const CostFit& fit) const;
  CostFit fit(const Past& now) const;
  std::vector<Range> divideBy(const CostOf& cost, std::vector<double> speeds) const;
  double tolerance() const;

  Index n_;
  Index granularity_;
  std::vector<double> weights_;
  std::vector<Index> capacities_;
  CostOf known_;

  std::vector<Range> ranges_;
  RunTimes times_;
  std::deque<Past> past_;
  bool hasNews_ = false;
  std::size_t movesSinceChange_ = 0;
  std::vector<double> speeds_;
  /// The imbalance that the last fit set out to remove, and the time that it found no way to beat.
  double lastImbalance_ = 0;
  double unbeaten_ = 0;

  std::vector<bool> benched_;
  std::optional<std::size_t> onTrial_;
  std::size_t lastTried_ = 0;
  int runsSinceTrial_ = 0;
  int runsBetweenTrials_ = 8;  ///< doubles with each trial
};

}  // namespace gpuctx::detail
