#pragma once

#include <deque>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// The recent timings of one split, each a time per device with 0 for an idle one, and how noisy they are.
class RunTimes {
 public:
  /// Records a run. If a device's time has changed lastingly, it drops the earlier runs and returns each
  /// device's ratio of new to old time. Otherwise the result is empty.
  std::vector<double> add(std::span<const double> seconds);
  /// Starts a new split, and keeps the noise estimate.
  void clear() { runs_.clear(); }

  std::size_t count() const { return runs_.size(); }
  /// Each device's time, without outliers.
  std::vector<double> typical() const { return typicalOf(runs_.size()); }

  /// The noise is known once any split has been timed twice.
  bool knowsNoise() const { return !noiseSamples_.empty(); }
  /// The relative error of `typical()`.
  double error() const;

 private:
  std::vector<double> typicalOf(std::size_t oldest) const;
  double noise() const;

  std::deque<std::vector<double>> runs_;
  std::deque<double> noiseSamples_;  ///< the log ratios of successive times
};

}  // namespace gpuctx::detail
