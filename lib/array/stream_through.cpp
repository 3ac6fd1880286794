// streamThrough: what it accepts, and how much memory each device takes for it.

#include <algorithm>

#include "array/pipeline.hpp"
#include "context/context_state.hpp"
#include "copy/copy.hpp"
#include "core/bytes.hpp"
#include "memory/device_memory.hpp"
#include "split/divide.hpp"

namespace gpuctx::detail {
namespace {

constexpr std::size_t mostSlots = 4;
constexpr std::size_t usualBudgetBytes = std::size_t{64} << 20;
/// A shorter piece costs more in calls than on the link.
constexpr std::size_t leastChunkBytes = std::size_t{1} << 20;
/// The first piece's upload and the last one's download overlap with nothing.
constexpr Index piecesPerDevice = 16;

/// A tiny stream would spend much of its time on making and ending its slots, so each device keeps room for
/// those.
constexpr std::size_t keptBytes = std::size_t{256} << 10;

const DeviceMemory& keptOn(Device& device) {
  static const auto& all =
      *new PerDevice<DeviceMemory>([](Device& owner) { return DeviceMemory(owner, nullptr, keptBytes, 1); });
  return all[device];
}

std::vector<HostArray> checkedArrays(Index n, std::span<const Streamed> given) {
  std::vector<HostArray> arrays;
  for (const Streamed& array : given) {
    const std::string name = fmt::format("the array at position {}", arrays.size());
    requirePositive(array.perItem, "perItem");
    const std::size_t itemBytes = bytesOf(array.perItem, array.elementBytes, "elements per item");
    const std::size_t bytes = bytesOf(n, itemBytes, "items");
    if (array.count != bytes / array.elementBytes)
      throwInvalid("{} has {} elements, but {} items of {} need {}", name, array.count, n, array.perItem,
                   n * array.perItem);
    const Location location = locateOnHost(array.data, bytes, name);
    for (const HostArray& other : arrays) {
      const bool inPlace =
          other.data == array.data && other.itemBytes == itemBytes && other.isWritten != array.isWritten;
      if ((array.isWritten || other.isWritten) && !inPlace &&
          overlap({array.data, bytes}, {other.data, n * other.itemBytes}))
        throwInvalid("the arrays at positions {} and {} overlap, and one is written", &other - arrays.data(),
                     arrays.size());
    }
    arrays.push_back({array, itemBytes, location});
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
    slots.upBytes += array.isRead ? n / devices * array.itemBytes : 0;
    slots.downBytes += array.isWritten ? n / devices * array.itemBytes : 0;
  }
  const std::size_t least = Slots::bytesFor(arrays, granule);
  std::size_t budget = usualBudgetBytes;
  if (least > budget / mostSlots) budget = std::clamp(roomOn(device) / 2, least, mostSlots * least);
  if (options.budgetBytes > 0) budget = std::min(budget, options.budgetBytes);
  if (budget < least) throwInvalid("budgetBytes is {}, but {} items need {}", budget, granule, least);
  slots.count = std::min(mostSlots, budget / least);

  const auto granules = [&](Index items) { return std::max<Index>(1, items / granule) * granule; };
  const std::size_t padding = arrays.size() * partAlignment;
  const std::size_t slotBytes = budget / slots.count - std::min(padding, budget / slots.count);
  slots.leastItems = granules(static_cast<Index>(leastChunkBytes / std::max<std::size_t>(1, itemBytes)));
  slots.items =
      granules(std::min({itemBytes > 0 ? static_cast<Index>(slotBytes / itemBytes) : n, options.loop.maxChunk,
                         std::max(slots.leastItems, n / devices / piecesPerDevice)}));
  if (slots.items >= n) slots.items = n, slots.count = 1;
  const std::size_t bytes = slots.count * Slots::bytesFor(arrays, slots.items);
  try {
    if (bytes > keptBytes || budget < keptBytes)
      slots.memory = {device, nullptr, static_cast<Index>(bytes), 1};
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::outOfMemory || bytes <= least) throw;
    return slotsOn(device, arrays, n, devices, {std::max(least, bytes / 2), options.loop});
  }
  slots.first = (slots.memory.bytes() > 0 ? slots.memory : keptOn(device)).data();
  return slots;
}

}  // namespace

RunReport streamThrough(Index n, std::span<const Streamed> given, const StreamOptions& options,
                        const BodyRef& body, std::span<void*> onDevice) {
  ContextState& context = ContextState::instance();
  const auto turn = context.takeTurn("streamThrough");
  validate(n, options.loop.granularity, std::array{1.0});
  validateMaxChunk(options.loop.maxChunk, options.loop.granularity);
  const std::vector<HostArray> arrays = checkedArrays(n, given);
  const std::vector<Part> parts = context.activeParts({0, n});
  if (n == 0) return context.runner.loop(parts, n, options.loop, body);

  context.runner.start(parts, false);
  std::vector<Slots> slots;  // all first, so that no device runs out of memory when others have written
  for (const Part& part : parts) {
    part.device->synchronize();  // its queued work may be writing an input
    slots.push_back(slotsOn(*part.device, arrays, n, std::ssize(parts), options));
  }
  // Chunks are no shorter than is worth sending, as long as there are enough to balance with.
  const Index granularity = std::min(options.loop.granularity, n);
  LoopOptions loop = options.loop;
  loop.granularity =
      std::max<Index>(
          1, std::min(slots.front().leastItems, n / std::ssize(parts) / piecesPerDevice) / granularity) *
      granularity;
  loop.maxChunk = LoopOptions().maxChunk;  // it limits the pieces instead
  return context.runner.loop(parts, n, loop, body, [&](Loop::Seat& seat) {
    streamOn(seat, arrays, slots[seat.player], granularity,
             onDevice.subspan(seat.device.id() * arrays.size(), arrays.size()));
  });
}

}  // namespace gpuctx::detail
