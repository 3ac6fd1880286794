#pragma once

#include <gpuctx/resident_matrix.hpp>

#include <functional>

#include "data/location.hpp"

namespace gpuctx::detail {

struct HostVector {
  void* data;
  Location location;
};

/// By bandwidth, and then by id.
std::vector<Device*> fastestFirst(std::vector<Device*> devices);

/// For the other side of a matrix: the same devices with the same proportions, and the very same split if it
/// is square.
Split alongOtherSide(const Split& split, Index size);

/// The devices that have rows or columns of it.
std::vector<Device*> holdersOf(const Resident& matrix);

/// Makes the handles of its devices, so that no product fails for want of one when half of y is written.
void warmUp(const Resident& matrix);

/// `collectively`, on its holders.
void onDevicesOf(const Resident& matrix, const std::function<void()>& action);

/// The host waits for the work that may be using a vector in its memory: that of a matrix's devices, and of
/// the other active ones, since the user need not know which ones the matrix has chosen.
void waitForHostVectors(std::span<Device* const> holders);

/// Queues y = beta y on a device's main stream. y is not read if beta is 0.
void scale(Device& device, cudaDataType type, Index n, Number beta, void* y);

}  // namespace gpuctx::detail
