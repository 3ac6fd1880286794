#include "data/errands.hpp"

#include <gpuctx/copy.hpp>

#include <algorithm>
#include <map>

#include "device/device_state.hpp"

namespace gpuctx::detail {

void runErrands(std::span<const Errand> errands, Direction direction, std::span<Device* const> devices,
                const Location& other) {
  // A copy waits for the GPUs whose memory it touches.
  const bool isLone = errands.size() == 1 && devices.size() == 1 && !devices.front()->isSlice();
  if (!isLone) std::ranges::for_each(devices, &Device::synchronize);
  if (other.gpu) std::ranges::for_each(other.gpu->devices, &Device::synchronize);
  if (other.gpu || errands.size() == 1) {
    for (const Errand& errand : errands) copyBytes(errand.to, errand.from, errand.bytes);
    return;
  }

  std::map<Device*, std::size_t> bytes;
  for (const Errand& errand : errands) bytes[errand.device] += errand.bytes;
  std::map<Device*, Lane> lanes;
  std::vector<Queue> queues;
  for (const auto& [device, total] : bytes)
    lanes.try_emplace(device, *device, direction, queues.emplace_back(Queue::mainOf(*device)).stream, total);
  for (const Errand& errand : errands) {
    const Block block = Block::checked(errand.to, errand.bytes, errand.from, errand.bytes, errand.bytes, 1);
    const Location here = memoryOf(*errand.device);
    lanes.at(errand.device)
        .push(direction == Direction::up ? Transfer{block, here, other} : Transfer{block, other, here});
  }

  leavingNothingQueued(queues, [&] {
    while (!std::ranges::all_of(lanes, [](const auto& entry) { return entry.second.isFlushed(); })) {
      bool advanced = false;
      for (auto& [device, lane] : lanes) {
        const DeviceGuard guard(*device);
        advanced = lane.advance() || advanced;
      }
      if (!advanced) lanes.begin()->second.idle();
    }
    // What has reached pageable memory is known to be complete.
    if (direction == Direction::up || other.kind != Memory::pageable) std::ranges::for_each(queues, waitFor);
  });
}

}  // namespace gpuctx::detail
