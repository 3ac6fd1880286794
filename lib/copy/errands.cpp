#include "copy/errands.hpp"

#include <gpuctx/copy.hpp>

#include <algorithm>
#include <map>

#include "array/devices_of.hpp"
#include "core/ranges.hpp"
#include "device/physical_gpu.hpp"
#include "split/owners.hpp"

namespace gpuctx::detail {

std::vector<Errand> errandsFor(const SpreadBytes& array, const void* values, Direction direction,
                               Index margin) {
  const Range all = array.split().range();
  const Range given = withHalos(all, margin);
  const bool wraps = array.options().periodic;
  const bool up = direction == Direction::up;
  const auto itemBytes = static_cast<Index>(array.itemBytes());
  const Owners whole({all}, margin, wraps);
  std::vector<Errand> errands;
  for (Device* device : holdersOf(array.split())) {
    const Range own = array.split().rangeOf(device->id());
    const Range stored = withHalos(own, array.options().halo);
    const Range items = !up ? withOuterHalos(own, margin, all) : wraps ? stored : common(stored, given);
    whole.forEachRun(items, [&](std::size_t /*owner*/, Range run, Index real) {
      void* here = array.part(*device, own) + (run.begin - own.begin) * itemBytes;
      void* there = static_cast<std::byte*>(const_cast<void*>(values)) + (real - given.begin) * itemBytes;
      errands.push_back({device, up ? here : there, up ? there : here, run.size() * array.itemBytes()});
    });
  }
  return errands;
}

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

  if (isLone || other.gpu) {
    for (const Errand& errand : errands) copyBytes(errand.to, errand.from, errand.bytes);
    return;
  }
  std::vector<Device*> busy(devices.begin(), devices.end());
  std::erase_if(busy,
                [&](Device* device) { return !std::ranges::contains(errands, device, &Errand::device); });
  const MainQueues queues(busy);
  leavingNothingQueued(queues, [&] {
    queueErrands(errands, direction, other);
    if (direction == Direction::up || other.kind != Memory::pageable) queues.wait();
  });
}

}  // namespace gpuctx::detail
