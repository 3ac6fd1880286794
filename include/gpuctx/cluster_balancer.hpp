#pragma once

#include <gpuctx/cluster.hpp>

#include <memory>
#include <vector>

namespace gpuctx::mpi {

/// A `gpuctx::Balancer` over the devices of all ranks. Every rank learns all timings and runs the same model.
/// Making one, `run` and `rebalance` are collective, as a Cluster's calls are.
class GPUCTX_API Balancer {
 public:
  /// Begins at `cluster.split(n, options)`.
  Balancer(const Cluster& cluster, Index n, const SplitOptions& options = {});
  Balancer(Balancer&&) noexcept;
  Balancer& operator=(Balancer&&) noexcept;
  ~Balancer();

  const Cluster& cluster() const;
  /// This rank's shares.
  Split split() const;

  /// Runs `split()` as `Cluster::run` does, and times it. A run that throws teaches nothing.
  template <Body F>
  void run(const F& body) {
    runAndRecord([&] { return GpuContext::instance().timedRun(currentSplit(), body); });
  }

  /// Only this moves the split; true, on all ranks, if it did on any.
  bool rebalance();

  /// This rank's part of the last run.
  const RunReport& report() const;
  /// `cluster().deviceCount()` weights that give the present split, for `SplitOptions::weights`.
  std::vector<double> weights() const;

 private:
  template <Element... Ts>
  friend bool rebalance(Balancer& balancer, SpreadArray<Ts>&... arrays);

  /// `split()` with no copy, which could fail on one rank alone.
  const Split& currentSplit() const;
  void runAndRecord(const std::function<RunReport()>& run);

  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

/// `balancer.rebalance()`, after which each array that is not on the balancer's split moves there, from rank
/// to rank where need be. True if anything moved. If one array fails to move, the next call moves the rest.
template <Element... Ts>
bool rebalance(Balancer& balancer, SpreadArray<Ts>&... arrays) {
  const bool moved = balancer.rebalance();
  const Split& split = balancer.currentSplit();
  if (!moved && !balancer.cluster().anyOf((... || (arrays.split() != split)))) return false;
  (balancer.cluster().moveTo(arrays, split), ...);
  return true;
}

}  // namespace gpuctx::mpi
