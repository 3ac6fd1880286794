#pragma once

#include <gpuctx/context.hpp>

#include <memory>
#include <vector>

namespace gpuctx {

/// A split for work that repeats. From the timings of its runs it learns how fast each device is and where
/// the cost lies. It keeps the devices that were active when it was made, and serves one thread at a time.
class GPUCTX_API Balancer {
 public:
  /// Begins at `GpuContext::split(n, options)`, and keeps a copy of the options, costs included.
  explicit Balancer(Index n, const SplitOptions& options = {});
  Balancer(Balancer&&) noexcept;
  Balancer& operator=(Balancer&&) noexcept;
  ~Balancer();

  Split split() const;

  /// Runs `split()` as `GpuContext::run` does, and times it. A run that throws teaches nothing.
  template <Body F>
  void run(const F& body) {
    learn(GpuContext::instance().timedRun(split(), body));
  }

  /// Only this moves the split; true if it did. It stays put while the devices finish together to within the
  /// noise. A device that only slows the job gets nothing, and is tried again now and then.
  bool rebalance();

  /// The last run.
  const RunReport& report() const;
  /// Weights that give the present split. As `SplitOptions::weights`, they let the next start begin balanced.
  std::vector<double> weights() const;

 private:
  void learn(RunReport report);

  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

}  // namespace gpuctx
