#pragma once

#include "loaded_module.hpp"
#include "sim/ptx/launch.hpp"
#include "sim/stream.hpp"

namespace gpuctx::sim {

/// A launch whose configuration was accepted, with a copy of its arguments.
struct KernelLaunch {
  std::shared_ptr<LoadedModule> module;  ///< keeps the kernel alive
  const LoadedKernel& kernel;
  ptx::Launch configuration;
  bool isCooperative;
};

/// Checks a launch as CUDA does, and queues it. `arguments` point to the values, unless the configuration has
/// them already. The runtime and the driver return different errors for a bad shape of the grid or the block.
void launchKernel(const LoadedKernel& kernel, ptx::Launch configuration, void** arguments, Stream& stream,
                  cudaError_t badShape, bool isCooperative = false);

}  // namespace gpuctx::sim
