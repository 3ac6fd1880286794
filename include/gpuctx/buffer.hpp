#pragma once

#include <gpuctx/device_buffer.hpp>
#include <gpuctx/pinned_buffer.hpp>

#include <cstddef>

namespace gpuctx {

/// What gpuctx holds for a GPU. Slices of one GPU share it.
struct PoolUsage {
  std::size_t usedBytes = 0;     ///< device memory in buffers and arrays
  std::size_t keptBytes = 0;     ///< device memory that waits for reuse, or lies in the gaps between buffers
  std::size_t stagingBytes = 0;  ///< pinned memory for copies: at most 256 MiB
};

/// Starts the device.
GPUCTX_API PoolUsage poolUsage(Device& device);
/// Waits for the GPU, and gives back the blocks of the pool that hold no buffer.
GPUCTX_API void trimPool(Device& device);

}  // namespace gpuctx
