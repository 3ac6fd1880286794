// Each device cuts the chunks that it is dealt into pieces, and keeps a few of those under way: one arriving,
// one in the body and one leaving.

#include <gpuctx/streaming.hpp>

#include <algorithm>
#include <chrono>
#include <deque>

#include "context/context_state.hpp"
#include "core/bytes.hpp"
#include "data/lane.hpp"
#include "data/pool.hpp"
#include "device/device_state.hpp"
#include "split/divide.hpp"

namespace gpuctx::detail {
namespace {

constexpr std::size_t mostSlots = 4;
constexpr std::size_t usualBudgetBytes = std::size_t{64} << 20;
/// A shorter piece costs more in calls than on the link.
constexpr std::size_t leastChunkBytes = std::size_t{1} << 20;
/// The first piece's upload and the last one's download overlap with nothing.
constexpr Index piecesPerDevice = 16;

struct Array : Streamed {
  std::size_t itemBytes;
  Location location;

  std::byte* at(Index item) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + item * itemBytes;
  }
};

std::vector<Array> checkedArrays(Index n, std::span<const Streamed> given) {
  std::vector<Array> arrays;
  for (const Streamed& array : given) {
    const std::string name = fmt::format("the array at position {}", arrays.size());
    requirePositive(array.perItem, "perItem");
    const std::size_t itemBytes = bytesOf(array.perItem, array.elementBytes, "elements per item");
    const std::size_t bytes = bytesOf(n, itemBytes, "items");
    if (array.count != bytes / array.elementBytes)
      reject("{} has {} elements, but {} items of {} need {}", name, array.count, n, array.perItem,
             n * array.perItem);
    if (bytes > 0 && !array.data) reject("{} is a null pointer", name);
    const Location location = locate(array.data, bytes, name);
    if (location.kind == Memory::device) reject("{} is in a GPU's memory, but must be in the host's", name);
    for (const Array& other : arrays) {
      const bool inPlace =
          other.data == array.data && other.itemBytes == itemBytes && other.isWritten != array.isWritten;
      if ((array.isWritten || other.isWritten) && !inPlace &&
          overlap({array.data, bytes}, {other.data, n * other.itemBytes}))
        reject("the arrays at positions {} and {} overlap, and one is written", &other - arrays.data(),
               arrays.size());
    }
    arrays.push_back({array, itemBytes, location});
  }
  return arrays;
}

/// A device's memory, and how it is used.
struct Shape {
  std::size_t slots;
  Index slotItems;
  std::size_t upBytes = 0;  ///< about how many the device will take in
  std::size_t downBytes = 0;
  Index leastItems;  ///< of a piece that is worth making

  DeviceMemory memory;

  static std::size_t bytesFor(std::span<const Array> arrays, Index items) {
    std::size_t bytes = 0;
    for (const Array& array : arrays)
      bytes += divideUp(items * array.itemBytes, partAlignment) * partAlignment;
    return bytes;
  }

  Shape(std::span<const Array> arrays, Index n, Index devices, const StreamOptions& options, Device& device) {
    const Index granule = std::min(options.loop.granularity, n);
    std::size_t itemBytes = 0;
    for (const Array& array : arrays) {
      itemBytes += array.itemBytes;
      upBytes += array.isRead ? n / devices * array.itemBytes : 0;
      downBytes += array.isWritten ? n / devices * array.itemBytes : 0;
    }
    const std::size_t least = bytesFor(arrays, granule);
    std::size_t budget = usualBudgetBytes;
    if (least > budget / mostSlots) budget = std::clamp(roomOn(device) / 2, least, mostSlots * least);
    if (options.budgetBytes > 0) budget = std::min(budget, options.budgetBytes);
    if (budget < least) reject("budgetBytes is {}, but {} items need {}", budget, granule, least);
    slots = std::min(mostSlots, budget / least);

    const auto granules = [&](Index items) { return std::max<Index>(1, items / granule) * granule; };
    const std::size_t padding = arrays.size() * partAlignment;
    const std::size_t slotBytes = budget / slots - std::min(padding, budget / slots);
    leastItems = granules(static_cast<Index>(leastChunkBytes / std::max<std::size_t>(1, itemBytes)));
    slotItems =
        granules(std::min({itemBytes > 0 ? static_cast<Index>(slotBytes / itemBytes) : n,
                           options.loop.maxChunk, std::max(leastItems, n / devices / piecesPerDevice)}));
    if (slotItems >= n) slotItems = n, slots = 1;
    memory = {device, nullptr, static_cast<Index>(slots), bytesFor(arrays, slotItems)};
  }
};

/// One device's part in the stream, on its own thread.
class Pipeline {
 public:
  Pipeline(const Loop::Seat& seat, std::span<const Array> arrays, const Shape& shape, Index granularity,
           std::span<void*> onDevice)
      : seat_(seat),
        arrays_(arrays),
        shape_(shape),
        granularity_(granularity),
        onDevice_(onDevice),
        main_(Queue::mainOf(seat.device)),
        // With one slot nothing overlaps, and one stream is quicker than three.
        in_(shape.slots > 1 ? Staging::of(seat.device).up.queue() : main_),
        out_(shape.slots > 1 ? Staging::of(seat.device).down.queue() : main_),
        slots_(shape.slots),
        up_(seat.device, Direction::up, in_.stream, shape.upBytes),
        down_(seat.device, Direction::down, out_.stream, shape.downBytes) {
    order(main_, in_);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() {
    if (finished_ == begun_) return;
    for (const Queue& queue : {in_, out_}) ignoringErrors([&] { waitFor(queue); });
  }

  void run() {
    while (!seat_.job.failed()) {
      const bool began = begin();
      if (!began && finished_ == begun_) return;
      const bool uploaded = up_.advance();
      const bool downloaded = down_.advance();
      if (!finish() && !began && !uploaded && !downloaded) up_.idle();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Slot {
    Event event;  ///< marks the end of its body, and then of its download
    Range items;
    std::size_t ticket = 0;  ///< of its download; 0 until that has been pushed
  };
  struct Chunk {
    Range items;
    Clock::time_point taken;
  };

  std::byte* place(std::size_t slot, std::size_t array) const {
    return shape_.memory.data() + slot * (shape_.memory.bytes() / slots_.size()) +
           Shape::bytesFor(arrays_.first(array), shape_.slotItems);
  }

  /// Sends the next piece on its way, if there is one and a slot for it.
  bool begin() {
    if (begun_ - finished_ == slots_.size()) return false;
    if (rest_.empty()) {
      if (chunks_.size() < Dealer::depth) rest_ = seat_.take(chunks_.empty());
      if (rest_.empty()) return false;
      chunks_.push_back({rest_, Clock::now()});
    }
    // A device holds two chunks, so it takes two pieces of each to keep all slots busy.
    const Index half = divideUp(chunks_.back().items.size(), 2 * granularity_) * granularity_;
    const Index size = std::min({rest_.size(), shape_.slotItems, std::max(half, shape_.leastItems)});
    const std::size_t slot = begun_++ % slots_.size();
    slots_[slot].items = {rest_.begin, rest_.begin + size};
    slots_[slot].ticket = 0;
    rest_.begin += size;
    transfer(slot, true);
    up_.then([this, slot] { compute(slot); });
    return true;
  }

  void transfer(std::size_t slot, bool upward) {
    const Range items = slots_[slot].items;
    const Location here{Memory::device, &DeviceState::of(seat_.device).gpu};
    for (std::size_t i = 0; const Array& array : arrays_) {
      std::byte* there = place(slot, i++);
      const std::size_t bytes = items.size() * array.itemBytes;
      if (upward && array.isRead)
        up_.push({Block::line(there, array.at(items.begin), bytes), here, array.location});
      if (!upward && array.isWritten)
        down_.push({Block::line(array.at(items.begin), there, bytes), array.location, here});
    }
  }

  void compute(std::size_t slot) {
    if (seat_.job.failed()) return;
    // See Note [Slices and the default stream].
    const Queue legacy{main_.context, cudaStreamLegacy};
    order(in_, main_);
    if (seat_.device.isSlice()) order(in_, legacy);
    for (std::size_t i = 0; i < arrays_.size(); ++i) onDevice_[i] = place(slot, i);
    seat_.job.call(seat_.device, slots_[slot].items);
    if (seat_.device.isSlice()) order(legacy, out_);
    // The lane may still be busy with earlier pieces, which must not wait for this one.
    const Event& event = slots_[slot].event;
    if (out_ != main_) {
      event.record(main_.stream);
      down_.then([this, &event] { event.holdBack(out_.stream); });
    }
    transfer(slot, false);
    down_.then([this, &event] { event.record(out_.stream); });
    slots_[slot].ticket = down_.ticket();
  }

  /// Frees the oldest slot, if its outputs are home.
  bool finish() {
    const Slot& slot = slots_[finished_ % slots_.size()];
    if (finished_ == begun_ || slot.ticket == 0 || !down_.hasPassed(slot.ticket)) return false;
    const cudaError_t status = cudaEventQuery(slot.event.get());
    if (status == cudaErrorNotReady) return false;
    checkWork(status, seat_.device, slot.items);
    ++finished_;
    if (const Chunk chunk = chunks_.front(); slot.items.end == chunk.items.end) {
      chunks_.pop_front();
      const Clock::time_point began = std::max(chunk.taken, std::exchange(lastFinish_, Clock::now()));
      seat_.finish(chunk.items, std::chrono::duration<double>(lastFinish_ - began).count());
    }
    return true;
  }

  const Loop::Seat& seat_;
  const std::span<const Array> arrays_;
  const Shape& shape_;
  const Index granularity_;
  const std::span<void*> onDevice_;
  const Queue main_, in_, out_;

  std::vector<Slot> slots_;
  std::size_t begun_ = 0;
  std::size_t finished_ = 0;
  std::deque<Chunk> chunks_;
  Range rest_;  ///< of the newest chunk
  Clock::time_point lastFinish_;

  Lane up_;
  Lane down_;
};

}  // namespace

RunReport streamThrough(Index n, std::span<const Streamed> given, const StreamOptions& options,
                        const BodyRef& body, std::span<void*> onDevice) {
  ContextState& context = ContextState::instance();
  const auto turn = context.takeTurn("streamThrough");
  validate(n, options.loop.granularity, std::array{1.0});
  validateMaxChunk(options.loop.maxChunk, options.loop.granularity);
  const std::vector<Array> arrays = checkedArrays(n, given);
  const std::vector<Part> parts = context.activeParts({0, n});
  if (n == 0) return context.runner.loop(parts, n, options.loop, body);

  context.runner.start(parts, false);
  std::vector<Shape> shapes;  // all first, so that no device runs out of memory when others have written
  for (const Part& part : parts) {
    part.device->synchronize();  // its queued work may be writing an input
    shapes.emplace_back(arrays, n, std::ssize(parts), options, *part.device);
  }
  // Chunks are no shorter than is worth sending, as long as there are enough to balance with.
  const Index granularity = std::min(options.loop.granularity, n);
  LoopOptions loop = options.loop;
  loop.granularity =
      std::max<Index>(
          1, std::min(shapes.front().leastItems, n / std::ssize(parts) / piecesPerDevice) / granularity) *
      granularity;
  loop.maxChunk = LoopOptions().maxChunk;  // it limits the pieces instead
  return context.runner.loop(parts, n, loop, body, [&](Loop::Seat& seat) {
    Pipeline(seat, arrays, shapes[seat.player], granularity,
             onDevice.subspan(seat.device.id() * arrays.size(), arrays.size()))
        .run();
  });
}

}  // namespace gpuctx::detail
