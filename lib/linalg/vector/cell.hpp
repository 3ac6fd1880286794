#pragma once

#include <gpuctx/device_scalar.hpp>

#include "linalg/blas.hpp"
#include "memory/memory_ref.hpp"

namespace gpuctx::detail {

/// The memory that holds a DeviceScalar on one device. Only that device's main stream uses it, so a new
/// scalar can reuse the cell of an old one without a CUDA call.
using Cell = std::shared_ptr<const DeviceMemory>;

inline MemoryRef memoryOf(const Cell& cell) { return MemoryRef::ownedBy(cell->device(), cell->data()); }

/// The given devices, followed by those that have a cell of the number.
Devices devicesOf(const LazyNumber& number, Devices devices = {});

/// The cell is large enough for any scalar type.
Cell allocateCell(Device& device);

/// A scratch buffer on this device for one real number per device. The caller must have locked the device.
std::byte* normTermsOn(Device& device);

/// Returns a cell on this device that holds the number's value, multiplied by its factor. It may queue work.
Cell valueOn(Device& device, const Blas& blas, const LazyNumber& number);

}  // namespace gpuctx::detail
