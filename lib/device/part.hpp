#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

/// A device and the items that it is to process.
struct Part {
  Device* device;
  Range range;

  /// Calls `wait`, which waits for the work on these items. If CUDA fails, the Error names them.
  void checkWork(const auto& wait) const {
    try {
      wait();
    } catch (const Error& error) {
      if (error.library() != Error::Library::cuda) throw;
      throw cudaFailure(
          static_cast<cudaError_t>(error.status()), device->id(),
          fmt::format("GPU {}: the work on items [{}, {})", device->id(), range.begin, range.end));
    }
  }
};

inline Devices devicesOf(std::span<const Part> parts) {
  Devices devices(parts.size());
  std::ranges::transform(parts, devices.begin(), &Part::device);
  return devices;
}

}  // namespace gpuctx::detail
