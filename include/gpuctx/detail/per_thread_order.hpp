#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

namespace gpuctx {
class Device;
}

namespace gpuctx::detail {

/// In a program that uses per-thread default streams, these order the main stream, or a lease's if one is
/// given, after or before this thread's.
GPUCTX_API void orderAfterPerThreadStream(Device& device, cudaStream_t stream = nullptr);
GPUCTX_API void orderBeforePerThreadStream(Device& device, cudaStream_t stream = nullptr);

}  // namespace gpuctx::detail
