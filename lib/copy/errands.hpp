#pragma once

#include <gpuctx/spread_array.hpp>

#include <span>
#include <vector>

#include "copy/copy_queue.hpp"

namespace gpuctx::detail {

/// A copy between one device's memory and an array of the caller's.
struct Errand {
  Device* device;
  void* to;
  const void* from;
  std::size_t bytes;
};

/// Between a spread array and its items in one piece at `values`, which begins `margin` items before the
/// first. `up` is toward the devices, and fills the halos too, as far as `values` has them.
std::vector<Errand> errandsFor(const SpreadBytes& array, const void* values, Direction direction,
                               Index margin = 0);

/// Puts the errands on their devices' main streams, side by side. The array, at `other`, is in host memory;
/// if that is pageable, it has been read or written on return.
void queueErrands(std::span<const Errand> errands, Direction direction, const Location& other);

/// Waits for the devices, whose work may be using the array at `other`. Then does
/// the errands, the devices side by side, and waits for them.
void runErrands(std::span<const Errand> errands, Direction direction, std::span<Device* const> devices,
                const Location& other);

}  // namespace gpuctx::detail
