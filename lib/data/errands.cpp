#include "data/errands.hpp"

#include <gpuctx/copy.hpp>

#include <algorithm>
#include <map>

#include "device/gpu.hpp"

namespace gpuctx::detail {

void queueErrands(std::span<const Errand> errands, Direction direction, const Location& other) {
  const auto transferOf = [&](const Errand& errand) {
    const Block block = Block::checked(errand.to, errand.bytes, errand.from, errand.bytes, errand.bytes, 1);
    const Location here = memoryOf(*errand.device);
    return direction == Direction::up ? Transfer{block, here, other} : Transfer{block, other, here};
  };
  if (errands.size() == 1)
    return queueTransfer(transferOf(errands[0]), *errands[0].device, Queue::mainOf(*errands[0].device));

  std::map<Device*, std::size_t> bytes;
  for (const Errand& errand : errands) bytes[errand.device] += errand.bytes;
  std::map<Device*, Lane> lanes;
  for (const auto& [device, total] : bytes)
    lanes.try_emplace(device, *device, direction, device->stream(), total);
  for (const Errand& errand : errands) lanes.at(errand.device).push(transferOf(errand));
  while (!std::ranges::all_of(lanes, [](const auto& entry) { return entry.second.isFlushed(); })) {
    bool advanced = false;
    for (auto& [device, lane] : lanes) {
      const DeviceGuard guard(*device);
      advanced = lane.advance() || advanced;
    }
    if (!advanced) lanes.begin()->second.idle();
  }
}

void runErrands(std::span<const Errand> errands, Direction direction, std::span<Device* const> devices,
                const Location& other) {
  // A copy by itself follows the work of a whole GPU.
  const bool isLone = errands.size() == 1 && devices.size() == 1 && !devices.front()->isSlice();
  if (!isLone) std::ranges::for_each(devices, &Device::synchronize);
  if (other.gpu) std::ranges::for_each(other.gpu->devices, &Device::synchronize);
  if (isLone || other.gpu) {
    for (const Errand& errand : errands) copyBytes(errand.to, errand.from, errand.bytes);
    return;
  }
  std::vector<Queue> queues;
  for (const Errand& errand : errands) {
    if (const Queue queue = Queue::mainOf(*errand.device); std::ranges::count(queues, queue) == 0)
      queues.push_back(queue);
  }
  leavingNothingQueued(queues, [&] {
    queueErrands(errands, direction, other);
    if (direction == Direction::up || other.kind != Memory::pageable) std::ranges::for_each(queues, waitFor);
  });
}

}  // namespace gpuctx::detail
