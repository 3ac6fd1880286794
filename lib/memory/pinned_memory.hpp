#pragma once

#include <cstdint>
#include <memory>

#include "device/node.hpp"

namespace gpuctx::detail {

/// Zeroed host memory that is pinned through a device, for all GPUs. With no device it stays pageable. The
/// pointer's deleter waits for all GPUs.
std::shared_ptr<void> allocatePinnedMemory(std::size_t bytes, Device* device);

/// Whether pages that gpuctx has registered for a PinnedBuffer begin at this address.
bool isPinnedBuffer(Node& node, std::uintptr_t address);

}  // namespace gpuctx::detail
