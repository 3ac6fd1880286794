#pragma once

#include <gpuctx/context.hpp>

#include <memory>
#include <vector>

namespace gpuctx {

/// A split for work that repeats, such as time steps or frames. It times its runs to learn how fast each
/// device is and which items are expensive.
///
/// It keeps the devices that were active when it was constructed. Only one thread may use it at a time.
class GPUCTX_API Balancer {
 public:
  /// Starts from `GpuContext::split(n, options)`. The options are copied, including the costs.
  explicit Balancer(Index n, const SplitOptions& options = {});
  /// Takes over the other balancer's split and timings.
  Balancer(Balancer&&) noexcept;
  /// Replaces this balancer's split and timings with those of the other.
  Balancer& operator=(Balancer&&) noexcept;
  /// Discards the timings. To reuse them in a later process, save `weights()`.
  ~Balancer();

  /// Returns a copy of the split that the next `run` will use.
  Split split() const;

  /// Runs the body on `split()` as `GpuContext::run` does, and records each device's time. A run that throws
  /// records nothing.
  template <Body F>
  void run(const F& body) {
    learn(GpuContext::instance().timedRun(split(), body));
  }

  /// Recomputes the split from the recorded times, and returns true if it changed. No other call changes the
  /// split.
  ///
  /// The split stays the same while the devices finish together to within the timing noise. A device that
  /// only slows the job down gets no items, and is tried again from time to time.
  bool rebalance();

  /// Returns the report of the last run. The next run overwrites it.
  const RunReport& report() const;
  /// Returns weights that reproduce the current split. Pass them as `SplitOptions::weights` to start a later
  /// job already balanced.
  std::vector<double> weights() const;

 private:
  void learn(RunReport report);

  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

}  // namespace gpuctx
