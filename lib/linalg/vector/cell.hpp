#pragma once

#include <gpuctx/device_scalar.hpp>

#include "linalg/blas.hpp"

// The device memory behind a DeviceScalar. Only its device's main stream uses a cell, so a new scalar can
// take an old one's with no call to CUDA.

namespace gpuctx::detail {

using Cell = std::shared_ptr<const DeviceMemory>;

/// Room for a scalar of any type.
Cell newCell(Device& device);

/// Room for a real number from each device.
std::byte* roomForTerms(Device& device);

/// A cell of the device that holds the whole value, its factor included; this may queue work.
Cell valueOn(Device& device, const Arithmetic& arithmetic, const LazyNumber& number);

}  // namespace gpuctx::detail
