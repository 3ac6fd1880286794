#pragma once

#include <gpuctx/device.hpp>

#include <span>
#include <string>
#include <vector>

namespace gpuctx::detail {

struct PhysicalGpu;

struct Inventory {
  std::vector<Device*> devices;    ///< by id; never freed
  std::vector<PhysicalGpu*> gpus;  ///< by ordinal
  std::string whyEmpty;
};

/// Lists the GPUs that CUDA shows, each cut into these slices, or whole for none. Starts none of them.
Inventory discover(std::span<const int> slices);

}  // namespace gpuctx::detail
