#pragma once

#include <gpuctx/loop.hpp>
#include <gpuctx/report.hpp>
#include <gpuctx/split.hpp>

#include <atomic>
#include <memory>
#include <mutex>

#include "device/node.hpp"
#include "run/job.hpp"

namespace gpuctx::detail {

/// All that the GpuContext owns. The layers below this one get references to its parts.
class ContextState {
 public:
  static ContextState& instance();

  /// Lists the GPUs on first use.
  Node& node();
  bool isListed() const { return isListed_; }
  void setSlices(std::span<const int> smCounts);

  /// The devices that were asked for, usable or not.
  Devices selected();
  /// An empty list means that this process is an MPI rank without a GPU.
  void select(Devices devices);
  /// Those of `selection` that can be given work; at least one. Starts any that are in exclusive mode.
  Devices ready(const Devices& selection);
  Devices ready() { return ready(selected()); }
  /// The same, but none on a rank without a GPU.
  Devices readyOrNone();

  /// The shares that have items.
  std::vector<Part> partsOf(const Split& split);

  /// `run` and `parallelFor`, for the C++ and the C interface.
  void run(const Split& split, const BodyRef& body, RunReport* report);
  RunReport parallelFor(Index n, const LoopOptions& options, const BodyRef& body);

  HostCpus cpus;
  HostThreadPool hostThreads{cpus};

 private:
  /// With the mutex locked.
  void list(std::span<const int> slices);

  std::mutex mutex_;
  std::unique_ptr<Node> node_;
  std::atomic<bool> isListed_ = false;
  Devices selected_;
  std::atomic<bool> isRankWithoutGpu_ = false;
};

}  // namespace gpuctx::detail
