#pragma once

#include <gpuctx/device.hpp>

#include <cstddef>
#include <span>

// What gpuctx-mpi needs of the process that is a rank. Not for direct use.

namespace gpuctx::detail {

/// Rejects a call that would wait for the body that makes it.
GPUCTX_API void requireOutsideBody(const char* call);

/// Whether only one process at a time may use its GPU.
GPUCTX_API bool isExclusive(const Device& device);

/// As `setActiveGPUs`, but leaves out those that prove unusable, and may leave none.
GPUCTX_API void keepActive(std::span<Device* const> devices);

/// Starts the device with its handles, and counts what its pool keeps as free.
GPUCTX_API std::size_t freeBytesForItems(Device& device);

}  // namespace gpuctx::detail
