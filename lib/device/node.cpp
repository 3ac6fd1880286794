#include "device/node.hpp"

#include <fmt/format.h>
#include <cstdlib>

#include "cuda/status.hpp"
#include "device/device_state.hpp"
#include "device/peer_table.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

std::string whyNoGpu(cudaError_t status) {
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return "no NVIDIA driver is installed";
  std::string why =
      status == cudaErrorInsufficientDriver
          ? fmt::format("the driver supports CUDA {}.{}, which is too old for CUDA {}", version / 1000,
                        version % 1000 / 10, CUDART_VERSION / 1000)
          : "CUDA shows no GPU: " + describe(status == cudaSuccess ? cudaErrorNoDevice : status);
  if (const char* shown = std::getenv("CUDA_VISIBLE_DEVICES"))
    why += fmt::format("; CUDA_VISIBLE_DEVICES is '{}'", shown);
  return why;
}

}  // namespace

Inventory discover(std::span<const int> slices) {
  const bool peers = peersAllowed();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  clearLastError(status);
  if (status != cudaSuccess || count == 0) return {{}, {}, whyNoGpu(status)};
  watchProcess();
  try {
    loadDriver();
  } catch (const Error& error) {
    return {{}, {}, error.what()};
  }

  // All that can throw comes before anything is made for good.
  std::vector<std::unique_ptr<PhysicalGpu>> gpus;
  std::vector<std::vector<SmGroups>> cuts;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const PhysicalGpu& gpu = *gpus.emplace_back(std::make_unique<PhysicalGpu>(ordinal, peers));
    // A GPU that cannot be used still takes its ids, so that the others keep theirs.
    cuts.push_back(slices.empty() || !gpu.defect.empty()
                       ? std::vector<SmGroups>(std::max<std::size_t>(1, slices.size()))
                       : cutSlices(gpu, slices));
  }
  Inventory inventory;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    PhysicalGpu& gpu = *inventory.gpus.emplace_back(gpus[ordinal].release());
    for (SmGroups& slice : cuts[ordinal]) {
      auto* state = new DeviceState(static_cast<int>(inventory.devices.size()), gpu, std::move(slice));
      gpu.devices.push_back(inventory.devices.emplace_back(&state->device));
    }
  }
  return inventory;
}

}  // namespace gpuctx::detail
