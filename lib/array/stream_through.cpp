// streamThrough: what it accepts, and how much memory each device takes for it.

#include <algorithm>

#include "array/pipeline.hpp"
#include "context/context_state.hpp"
#include "copy/footprint.hpp"
#include "core/bytes.hpp"
#include "memory/device_memory.hpp"
#include "split/divide.hpp"

namespace gpuctx::detail {
namespace {

std::vector<HostArray> checkedArrays(Node& node, Index n, std::span<const Streamed> given) {
  std::vector<HostArray> arrays;
  for (const Streamed& array : given) {
    const std::string name = fmt::format("the array at position {}", arrays.size());
    requirePositive(array.perItem, "perItem");
    const std::size_t itemBytes = bytesOf(array.perItem, array.elementBytes, "elements per item");
    const std::size_t bytes = bytesOf(n, itemBytes, "items");
    if (array.count != bytes / array.elementBytes)
      throwInvalid("{} has {} elements, but {} items of {} need {}", name, array.count, n, array.perItem,
                   n * array.perItem);
    const MemoryRef memory = MemoryRef::locateOnHost(node, array.data, bytes, name);
    for (const HostArray& other : arrays) {
      const bool inPlace =
          other.data == array.data && other.itemBytes == itemBytes && other.isWritten != array.isWritten;
      if ((array.isWritten || other.isWritten) && !inPlace &&
          Footprint{array.data, bytes}.overlaps({other.data, n * other.itemBytes}))
        throwInvalid("the arrays at positions {} and {} overlap, and one is written", &other - arrays.data(),
                     arrays.size());
    }
    arrays.push_back({array, itemBytes, memory});
  }
  return arrays;
}

Slots slotsOn(Device& device, std::span<const HostArray> arrays, Index n, Index devices,
              const StreamOptions& options) {
  Slots slots;
  const Index granule = std::min(options.loop.granularity, n);
  std::size_t itemBytes = 0;
  for (const HostArray& array : arrays) {
    itemBytes += array.itemBytes;
    slots.uploadBytes += array.isRead ? n / devices * array.itemBytes : 0;
    slots.downloadBytes += array.isWritten ? n / devices * array.itemBytes : 0;
  }
  const std::size_t minBytes = Slots::bytesFor(arrays, granule);
  std::size_t budget = tuning::streamBudgetBytes;
  if (minBytes > budget / tuning::streamSlots)
    budget = std::clamp(plannableBytes(device) / 2, minBytes, tuning::streamSlots * minBytes);
  if (options.budgetBytes > 0) budget = std::min(budget, options.budgetBytes);
  if (budget < minBytes) throwInvalid("budgetBytes is {}, but {} items need {}", budget, granule, minBytes);
  slots.count = std::min(tuning::streamSlots, budget / minBytes);

  const auto granules = [&](Index items) { return std::max<Index>(1, items / granule) * granule; };
  const std::size_t padding = arrays.size() * partAlignment;
  const std::size_t slotBytes = budget / slots.count - std::min(padding, budget / slots.count);
  slots.minItems =
      granules(static_cast<Index>(tuning::minStreamPieceBytes / std::max<std::size_t>(1, itemBytes)));
  slots.items =
      granules(std::min({itemBytes > 0 ? static_cast<Index>(slotBytes / itemBytes) : n, options.loop.maxChunk,
                         std::max(slots.minItems, n / devices / tuning::streamPiecesPerDevice)}));
  if (slots.items >= n) slots.items = n, slots.count = 1;
  const std::size_t bytes = slots.count * Slots::bytesFor(arrays, slots.items);
  try {
    slots.memory = {device, nullptr, static_cast<Index>(bytes), 1};
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::outOfMemory || bytes <= minBytes) throw;
    return slotsOn(device, arrays, n, devices, {std::max(minBytes, bytes / 2), options.loop});
  }
  return slots;
}

}  // namespace

RunReport streamThrough(Index n, std::span<const Streamed> given, const StreamOptions& options,
                        const BodyRef& body, std::span<void*> onDevice) {
  ContextState& context = ContextState::instance();
  validate(n, options.loop.granularity, std::array{1.0});
  validateMaxChunk(options.loop.maxChunk, options.loop.granularity);
  const std::vector<HostArray> arrays = checkedArrays(context.node(), n, given);
  const Devices devices = context.ready();
  const DeviceScope scope("streamThrough", devices);
  if (n == 0) return ChunkQueue::run(scope, devices, n, options.loop, body);

  scope.start();
  std::vector<Slots>
      slots;  // all are allocated first, so that running out of memory leaves the outputs unchanged
  for (Device* device : devices) {
    device->synchronize();  // its queued work may be writing an input
    slots.push_back(slotsOn(*device, arrays, n, std::ssize(devices), options));
  }
  // A chunk is long enough to be worth a copy, as long as that leaves enough chunks for balancing.
  const Index granularity = std::min(options.loop.granularity, n);
  LoopOptions loop = options.loop;
  loop.granularity = std::max<Index>(1, std::min(slots.front().minItems,
                                                 n / std::ssize(devices) / tuning::streamPiecesPerDevice) /
                                            granularity) *
                     granularity;
  loop.maxChunk = LoopOptions().maxChunk;  // it limits the pieces instead
  return ChunkQueue::run(scope, devices, n, loop, body, [&](const ChunkQueue::Consumer& consumer) {
    runPipeline(consumer, arrays, slots[consumer.index], granularity,
                onDevice.subspan(consumer.device.id() * arrays.size(), arrays.size()));
  });
}

}  // namespace gpuctx::detail
