#pragma once

#include <gpuctx/cluster.hpp>

#include <memory>
#include <vector>

namespace gpuctx::mpi {

/// A `gpuctx::Balancer` over the devices of all ranks. Every rank receives all timings and runs the same
/// model. The constructor, `run` and `rebalance` are collective, like the calls of a Cluster.
class GPUCTX_API Balancer {
 public:
  /// Starts from `cluster.split(n, options)`.
  Balancer(const Cluster& cluster, Index n, const SplitOptions& options = {});
  /// A Balancer that was moved from may only be assigned to or destroyed.
  Balancer(Balancer&&) noexcept;
  /// Discards this Balancer's state and takes the other's.
  Balancer& operator=(Balancer&&) noexcept;
  ~Balancer();

  /// The Cluster that it was created with.
  const Cluster& cluster() const;
  /// This rank's shares of the current split.
  Split split() const;

  /// Runs the body on `split()` like `Cluster::run`, and records the timings unless it throws.
  template <Body F>
  void run(const F& body) {
    runAndRecord([&] { return GpuContext::instance().timedRun(currentSplit(), body); });
  }

  /// Updates the split from the recorded timings. No other call changes it. Returns true on all ranks if any
  /// rank's shares changed.
  bool rebalance();

  /// The report of the last run, for this rank's devices.
  const RunReport& report() const;
  /// One weight per device of the Cluster. As `SplitOptions::weights`, they reproduce the current split.
  std::vector<double> weights() const;

 private:
  template <Element... Ts>
  friend bool rebalance(Balancer& balancer, SpreadArray<Ts>&... arrays);

  /// Unlike `split()` it does not allocate, so it cannot fail on a single rank.
  const Split& currentSplit() const;
  void runAndRecord(const std::function<RunReport()>& run);

  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

/// Calls `balancer.rebalance()`, and then moves each array that is not on the balancer's split to it, between
/// ranks if necessary. Returns true if anything moved. If an array fails to move, the next call moves the
/// remaining ones.
template <Element... Ts>
bool rebalance(Balancer& balancer, SpreadArray<Ts>&... arrays) {
  const bool moved = balancer.rebalance();
  const Split& split = balancer.currentSplit();
  if (!moved && !balancer.cluster().anyOf((... || (arrays.split() != split)))) return false;
  (balancer.cluster().moveTo(arrays, split), ...);
  return true;
}

}  // namespace gpuctx::mpi
