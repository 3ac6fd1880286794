#pragma once

#include <gpuctx/device.hpp>

namespace gpuctx::detail {

/// What a device may plan to allocate: most of what is free or kept by the pool, shared among its GPU's
/// slices. What the pool keeps may lie in small gaps, so a plan must be able to do with less.
std::size_t roomOn(Device& device);

}  // namespace gpuctx::detail
