#pragma once

#include <gpuctx/resident_matrix.hpp>

#include "context/context_state.hpp"
#include "memory/memory_ref.hpp"

namespace gpuctx::detail {

/// Sorts by memory bandwidth, and then by id.
Devices fastestFirst(Devices devices);

/// Splits `size` items over the same devices in the same proportions. An equal size gives the same split.
Split proportionalSplit(const Split& split, Index size);

/// The devices that own rows or columns of the matrix.
Devices devicesOf(const Resident& matrix);

/// Creates the handles of the matrix's devices, so that this cannot fail later, with y half written.
void warmUp(const Resident& matrix);

/// A product with host vectors waits for the matrix's devices and for all active ones, since the user need
/// not know which devices the matrix has chosen. This locks them.
DeviceScope lockForHostVectors(const Resident& matrix);

/// Queues y = beta y on a device's main stream. y is not read if beta is 0.
void scale(Device& device, cudaDataType type, Index n, Number beta, void* y);

}  // namespace gpuctx::detail
