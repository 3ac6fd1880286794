#pragma once

#include <span>
#include <vector>

#include "device/physical_gpu.hpp"
#include "thread/host_cpus.hpp"

namespace gpuctx::detail {

/// Chooses how the threads of a run wait, one thread per device, and makes CUDA's waits on their GPUs do the
/// same, also inside bodies. Left alone, CUDA would spin, since it counts all of the machine's CPUs. The
/// destructor restores the contexts' flags.
class WaitModeScope {
 public:
  WaitModeScope(HostCpus& cpus, std::span<Device* const> devices);
  WaitModeScope(const WaitModeScope&) = delete;
  WaitModeScope& operator=(const WaitModeScope&) = delete;
  ~WaitModeScope();

  const WaitMode mode;

 private:
  struct Change {
    CUcontext context;
    unsigned before;
    unsigned during;
  };

  HostCpus& cpus_;
  const std::size_t threads_;
  std::vector<Change> changes_;
};

}  // namespace gpuctx::detail
