#include "array/pipeline.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "copy/copy_queue.hpp"
#include "copy/copy_streams.hpp"
#include "copy/route.hpp"
#include "core/bytes.hpp"
#include "device/default_stream.hpp"

namespace gpuctx::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// The steps that a piece goes through in its slot: upload, body and download.
struct PieceSteps {
  const ChunkQueue::Consumer& consumer;
  std::span<const HostArray> arrays;
  const Slots& slots;
  std::span<void*> onDevice;
  Device& device = consumer.device;
  std::byte* firstSlot = slots.memory.data();
  StreamRef main = StreamRef::mainOf(device);

  std::byte* address(std::size_t slot, std::size_t array) const {
    return firstSlot + slot * Slots::bytesFor(arrays, slots.items) +
           Slots::bytesFor(arrays.first(array), slots.items);
  }

  void forEachCopy(std::size_t slot, Range items, Direction direction, const auto& visit) const {
    for (std::size_t i = 0; const HostArray& array : arrays) {
      const MemoryRef inSlot = MemoryRef::ownedBy(device, address(slot, i++));
      const MemoryRef onHost = array.memory + items.begin * array.itemBytes;
      if (direction == Direction::upload ? array.isRead : array.isWritten)
        visit(Copy::between(inSlot, onHost, direction, items.size() * array.itemBytes));
    }
  }

  /// The body waits for `upload`. It may use the default stream; see Note [Default streams].
  void callBody(std::size_t slot, Range items, StreamRef upload, StreamRef download) const {
    main.wait(upload);
    if (!hasBlockingStreams(device)) main.legacy().wait(upload);
    for (std::size_t i = 0; i < arrays.size(); ++i) onDevice[i] = address(slot, i);
    consumer.job.callBody(device, items);
    if (!hasBlockingStreams(device)) download.wait(main.legacy());
  }

  /// With one slot nothing can overlap, and using only the main stream is fastest.
  void runWithOneSlot() const {
    for (Range chunk = consumer.take(true); !chunk.empty(); chunk = consumer.take(true)) {
      const Clock::time_point began = Clock::now();
      for (Range piece{chunk.begin, chunk.begin}; piece.end < chunk.end;) {
        if (consumer.job.error.failed()) return;
        piece = {piece.end, piece.end + std::min(slots.items, chunk.end - piece.end)};
        const auto enqueue = [&](const Copy& copy) { enqueueCopy(copy, device, main); };
        forEachCopy(0, piece, Direction::upload, enqueue);
        callBody(0, piece, main, main);
        Part{&device, piece}.checkWork([&] {
          forEachCopy(0, piece, Direction::download, enqueue);
          main.synchronize();
        });
      }
      consumer.finish(chunk, std::chrono::duration<double>(Clock::now() - began).count());
    }
  }
};

/// Overlaps uploads, bodies and downloads, each on a stream of its own.
class Pipeline : PieceSteps {
 public:
  Pipeline(const PieceSteps& steps, Index granularity)
      : PieceSteps(steps),
        granularity_(granularity),
        streams_(CopyStreams::of(device)),
        uploads_(device, Direction::upload, streams_.upload, slots.uploadBytes),
        downloads_(device, Direction::download, streams_.download, slots.downloadBytes) {
    while (pieces_.size() < slots.count) pieces_.emplace_back(main.context);
    streams_.upload.wait(main);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() {
    if (finished_ == begun_) return;
    ignoringErrors([&] { streams_.upload.synchronize(); });
    ignoringErrors([&] { streams_.download.synchronize(); });
  }

  void run() {
    bool isExhausted = false;
    const auto isDone = [&] { return isExhausted || consumer.job.error.failed(); };
    DeviceState::of(device).gpu.node.hostThreads.poll(isDone, [&] {
      const bool began = begin();
      isExhausted = finished_ == begun_;
      const bool uploaded = uploads_.advance();
      const bool downloaded = downloads_.advance();
      return finish() || began || uploaded || downloaded || isExhausted;
    });
  }

 private:
  struct Piece {
    explicit Piece(CUcontext context) : event(context) {}

    Event event;  ///< recorded after its body, and again after its download
    Range items;
    std::size_t downloadEnd = 0;  ///< its position in the queue of downloads; 0 until it is there
  };

  struct Chunk {
    Range items;
    Clock::time_point taken;
  };

  /// Begins to upload the next piece, if there is one and a slot is free.
  bool begin() {
    if (begun_ - finished_ == slots.count) return false;
    if (rest_.empty()) {
      if (chunks_.size() < ChunkScheduler::depth) rest_ = consumer.take(chunks_.empty());
      if (rest_.empty()) return false;
      chunks_.push_back({rest_, Clock::now()});
    }
    // A device has two chunks at a time, so two pieces of each keep all slots busy.
    const Index half = divideUp(chunks_.back().items.size(), 2 * granularity_) * granularity_;
    const Index size = std::min({rest_.size(), slots.items, std::max(half, slots.minItems)});
    const std::size_t slot = begun_++ % slots.count;
    Piece& piece = pieces_[slot];
    piece.items = {rest_.begin, rest_.begin + size};
    piece.downloadEnd = 0;
    rest_.begin += size;
    forEachCopy(slot, piece.items, Direction::upload, [&](const Copy& copy) { uploads_.push(copy); });
    uploads_.then([this, slot] { compute(slot); });
    return true;
  }

  void compute(std::size_t slot) {
    if (consumer.job.error.failed()) return;
    Piece& piece = pieces_[slot];
    callBody(slot, piece.items, streams_.upload, streams_.download);
    // The wait is queued behind the downloads of earlier pieces, which must not wait for this one.
    piece.event.record(main);
    downloads_.then([this, &piece] { streams_.download.wait(piece.event); });
    forEachCopy(slot, piece.items, Direction::download, [&](const Copy& copy) { downloads_.push(copy); });
    downloads_.then([this, &piece] { piece.event.record(streams_.download); });
    piece.downloadEnd = downloads_.end();
  }

  /// Frees the oldest slot, if its download has finished.
  bool finish() {
    Piece& piece = pieces_[finished_ % slots.count];
    if (finished_ == begun_ || piece.downloadEnd == 0 || !downloads_.hasReached(piece.downloadEnd))
      return false;
    bool isComplete = false;
    Part{&device, piece.items}.checkWork([&] { isComplete = piece.event.isComplete(); });
    if (!isComplete) return false;
    ++finished_;
    if (const Chunk chunk = chunks_.front(); piece.items.end == chunk.items.end) {
      chunks_.pop_front();
      const Clock::time_point began = std::max(chunk.taken, std::exchange(lastFinish_, Clock::now()));
      consumer.finish(chunk.items, std::chrono::duration<double>(lastFinish_ - began).count());
    }
    return true;
  }

  const Index granularity_;
  const CopyStreams& streams_;
  std::deque<Piece> pieces_;  ///< by slot
  std::size_t begun_ = 0;
  std::size_t finished_ = 0;
  std::deque<Chunk> chunks_;
  Range rest_;  ///< of the newest chunk
  Clock::time_point lastFinish_;
  CopyQueue uploads_;
  CopyQueue downloads_;
};

}  // namespace

std::size_t Slots::bytesFor(std::span<const HostArray> arrays, Index items) {
  std::size_t bytes = 0;
  for (const HostArray& array : arrays)
    bytes += divideUp(items * array.itemBytes, partAlignment) * partAlignment;
  return bytes;
}

void runPipeline(const ChunkQueue::Consumer& consumer, std::span<const HostArray> arrays, const Slots& slots,
                 Index granularity, std::span<void*> onDevice) {
  const PieceSteps steps{consumer, arrays, slots, onDevice};
  slots.count == 1 ? steps.runWithOneSlot() : Pipeline(steps, granularity).run();
}

}  // namespace gpuctx::detail
