#pragma once

#include <gpuctx/divide.hpp>

#include <deque>
#include <optional>

#include "split/cost_fit.hpp"
#include "split/run_times.hpp"

namespace gpuctx::detail {

/// The policy of `Balancer`: it is given the time of each share, and updates the split. It reads no clock.
class BalanceModel {
 public:
  /// Starts from `divide(n, options)`, and copies what it needs of the options.
  BalanceModel(Index n, const SplitOptions& options);

  const std::vector<Range>& ranges() const { return ranges_; }
  /// Records one run of `ranges()`, unless a share with items has a time that is not finite and positive.
  void observe(std::span<const double> seconds);
  /// Returns true if `ranges()` changed.
  bool rebalance();
  /// Replaces the ranges. The ranks of an MPI job use it to keep their models equal.
  void adopt(std::vector<Range> ranges);
  /// Weights with which `divide` gives about the current ranges.
  std::vector<double> weights() const;

 private:
  struct TimedSplit {
    std::vector<Range> ranges;
    std::vector<double> seconds;
    double error;
  };

  std::optional<std::vector<Range>> improve(const TimedSplit& now);
  std::optional<std::vector<Range>> tryIdleDevice();
  bool endTrial(std::size_t device, const TimedSplit& now);
  bool onlySlowsTheJob(std::size_t device, const TimedSplit& now, const CostFit& fit) const;
  CostFit fit(const TimedSplit& now) const;
  std::vector<Range> divideBy(const CostOf& cost, std::vector<double> speeds) const;
  double tolerance() const;

  Index n_;
  Index granularity_;
  std::vector<double> weights_;
  std::vector<Index> capacities_;
  CostOf knownCost_;

  std::vector<Range> ranges_;
  RunTimes times_;
  std::deque<TimedSplit> history_;
  bool hasNewTimes_ = false;
  std::size_t movesSinceChange_ = 0;  ///< since a device last changed its speed
  std::vector<double> speeds_;
  double lastImbalance_ = 0;   ///< before the last fit
  double settledSeconds_ = 0;  ///< a run time that no fit could improve, or 0

  /// A device that only slows the job is excluded. Occasionally it gets a trial run on a small share.
  std::vector<bool> excluded_;
  std::optional<std::size_t> onTrial_;
  std::size_t lastTried_ = 0;
  int runsSinceTrial_ = 0;
  int runsBetweenTrials_ = 8;  ///< doubles with each trial
};

}  // namespace gpuctx::detail
