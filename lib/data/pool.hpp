#pragma once

#include "device/gpu.hpp"
#include "device/order.hpp"

namespace gpuctx::detail {

/// Keeps a GPU's buffers from being freed under what is on a queue now, which may be any stream of the user's.
void protectBuffers(Gpu& gpu, Queue queue);

}  // namespace gpuctx::detail
