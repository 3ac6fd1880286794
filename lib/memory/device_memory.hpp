#pragma once

#include <gpuctx/buffer.hpp>

namespace gpuctx::detail {

/// What a device may plan to allocate: most of what is free or cached by the pool, divided among its GPU's
/// slices. The cached memory may be fragmented, so a plan must be able to fall back to less.
std::size_t plannableBytes(Device& device);

/// On the device's main stream. All of its other streams wait for that, since the user cannot.
void fillWithZeros(const DeviceMemory& memory);

}  // namespace gpuctx::detail
