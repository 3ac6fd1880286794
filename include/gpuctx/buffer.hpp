#pragma once

/// @file
/// DeviceBuffer and PinnedBuffer, and control of the memory pool that device buffers are allocated from.

#include <gpuctx/device_buffer.hpp>
#include <gpuctx/pinned_buffer.hpp>

#include <cstddef>

namespace gpuctx {

/// The memory that gpuctx has allocated for one GPU. All slices of a GPU report the same figures.
struct PoolUsage {
  std::size_t usedBytes = 0;     ///< Device memory in live buffers and arrays.
  std::size_t keptBytes = 0;     ///< Device memory that is cached for reuse, or lies in gaps between buffers.
  std::size_t stagingBytes = 0;  ///< Pinned host memory in staging buffers for copies; at most 256 MiB.
};

/// Returns the current figures for the device's GPU. Starts the device.
GPUCTX_API PoolUsage poolUsage(Device& device);
/// Waits for the GPU, then returns every block of the pool that contains no buffer to the driver.
GPUCTX_API void trimPool(Device& device);

}  // namespace gpuctx
