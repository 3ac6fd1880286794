#pragma once

#include <gpuctx/device.hpp>

#include <cstddef>
#include <span>

// The private functions of libgpuctx that gpuctx-mpi calls.

namespace gpuctx::detail {

/// Throws an Error if this thread is running a body, where `call` would deadlock.
GPUCTX_API void requireOutsideBody(const char* call);

/// Returns true if only one process at a time may use the device's GPU.
GPUCTX_API bool isExclusive(const Device& device);

/// Like `setActiveGPUs`, but skips devices that turn out to be unusable, and may leave no device active.
GPUCTX_API void keepActive(std::span<Device* const> devices);

/// Starts the device and creates its handles, then returns its free memory, including what the pool has
/// cached.
GPUCTX_API std::size_t freeBytesForItems(Device& device);

}  // namespace gpuctx::detail
