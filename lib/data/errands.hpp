#pragma once

#include <span>

#include "data/lane.hpp"

namespace gpuctx::detail {

/// A copy between one device's memory and an array of the caller's.
struct Errand {
  Device* device;
  void* to;
  const void* from;
  std::size_t bytes;
};

/// Puts the errands on their devices' main streams, side by side. The array, at `other`, is in host memory;
/// if that is pageable, it has been read or written on return. `up` is toward the devices.
void queueErrands(std::span<const Errand> errands, Direction direction, const Location& other);

/// Waits for the devices, whose work may be using the array at `other`, and for the GPU of that. Then does
/// the errands, the devices side by side, and waits for them.
void runErrands(std::span<const Errand> errands, Direction direction, std::span<Device* const> devices,
                const Location& other);

}  // namespace gpuctx::detail
