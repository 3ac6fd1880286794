#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

namespace gpuctx {
class Device;
}

namespace gpuctx::detail {

/// Makes the main stream, or the given leased stream, wait for this thread's per-thread default stream. Does
/// nothing unless the program uses per-thread default streams.
GPUCTX_API void orderAfterPerThreadStream(Device& device, cudaStream_t stream = nullptr);
/// The reverse: makes this thread's per-thread default stream wait for the main or leased stream.
GPUCTX_API void orderBeforePerThreadStream(Device& device, cudaStream_t stream = nullptr);

}  // namespace gpuctx::detail
