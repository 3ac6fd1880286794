#pragma once

#include <gpuctx/buffer.hpp>

#include <functional>

#include "array/devices_of.hpp"

// What the calls on arrays have in common.

namespace gpuctx::detail {

/// Takes the context's turn for `call`, and lets `action` queue work on these devices' main streams, in order
/// with their default streams.
void collectively(const char* call, std::vector<Device*> devices, const std::function<void()>& action);

/// With the device's main stream. The user cannot see this write, so all blocking streams and the device's
/// leases follow it, as do those that are made later.
void fillWithZeros(const DeviceMemory& memory);

}  // namespace gpuctx::detail
