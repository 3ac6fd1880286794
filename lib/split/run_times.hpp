#pragma once

#include <deque>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// The recent timings of one split, each a time per device with 0 for an idle one, and how noisy they are.
class RunTimes {
 public:
  /// If a device's time has changed for good, forgets the runs before that, and returns each device's new
  /// time over its old; else returns nothing.
  std::vector<double> add(std::span<const double> seconds);
  /// For a new split. The noise is remembered.
  void clear() { runs_.clear(); }

  std::size_t count() const { return runs_.size(); }
  /// Each device's time, with stray runs left out.
  std::vector<double> typical() const { return typicalOf(runs_.size()); }

  /// The noise is known once any split has been timed twice.
  bool knowsNoise() const { return !scatter_.empty(); }
  /// The relative error of `typical()`.
  double error() const;

 private:
  std::vector<double> typicalOf(std::size_t oldest) const;
  double noise() const;

  std::deque<std::vector<double>> runs_;
  std::deque<double> scatter_;
};

}  // namespace gpuctx::detail
