#include "array/pipeline.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "copy/copy_queue.hpp"
#include "core/bytes.hpp"

namespace gpuctx::detail {
namespace {

using StreamClock = std::chrono::steady_clock;

/// What is done to a piece in a slot.
struct Workplace {
  const Loop::Seat& seat;
  std::span<const HostArray> arrays;
  const Slots& slots;
  std::span<void*> onDevice;
  Queue main = Queue::mainOf(seat.device);

  std::byte* place(std::size_t slot, std::size_t array) const {
    return slots.first + slot * Slots::bytesFor(arrays, slots.items) +
           Slots::bytesFor(arrays.first(array), slots.items);
  }

  void forTransfers(std::size_t slot, Range items, Direction direction, const auto& carry) const {
    const Location here = memoryOf(seat.device);
    for (std::size_t i = 0; const HostArray& array : arrays) {
      std::byte* there = place(slot, i++);
      const std::size_t bytes = items.size() * array.itemBytes;
      if (direction == Direction::up && array.isRead)
        carry(Transfer{Block::line(there, array.at(items.begin), bytes), here, array.location});
      if (direction == Direction::down && array.isWritten)
        carry(Transfer{Block::line(array.at(items.begin), there, bytes), array.location, here});
    }
  }

  /// After what is on `in`. What it puts on a slice's default stream comes before what is put on `out` next;
  /// see Note [Default streams].
  void callBody(std::size_t slot, Range items, Queue in, Queue out) const {
    const Queue legacy{main.context, cudaStreamLegacy};
    order(in, main);
    if (seat.device.isSlice()) order(in, legacy);
    for (std::size_t i = 0; i < arrays.size(); ++i) onDevice[i] = place(slot, i);
    seat.job.call(seat.device, items);
    if (seat.device.isSlice()) order(legacy, out);
  }

  /// With one slot nothing can overlap, and the main stream alone is quickest.
  void runInTurn() const {
    for (Range chunk = seat.take(true); !chunk.empty(); chunk = seat.take(true)) {
      const StreamClock::time_point began = StreamClock::now();
      for (Range piece{chunk.begin, chunk.begin}; piece.end < chunk.end;) {
        if (seat.job.failed()) return;
        piece = {piece.end, piece.end + std::min(slots.items, chunk.end - piece.end)};
        pass(piece);
      }
      seat.finish(chunk, std::chrono::duration<double>(StreamClock::now() - began).count());
    }
  }

  void pass(Range piece) const {
    const auto carry = [&](const Transfer& transfer) { queueTransfer(transfer, seat.device, main); };
    forTransfers(0, piece, Direction::up, carry);
    callBody(0, piece, main, main);
    bool isHome = false;
    try {
      forTransfers(0, piece, Direction::down, [&](const Transfer& transfer) {
        carry(transfer);
        isHome = transfer.isPageableDownload();
      });
    } catch (const Error& error) {
      // A download is the first to meet a failure of the body's work.
      if (error.fatal()) checkWork(static_cast<cudaError_t>(error.status()), seat.device, piece);
      throw;
    }
    if (!isHome) checkWork(cudaStreamSynchronize(main.stream), seat.device, piece);
  }
};

/// Uploads, bodies and downloads side by side, each on a stream of its own.
class Pipeline : Workplace {
 public:
  Pipeline(const Workplace& workplace, Index granularity)
      : Workplace(workplace),
        granularity_(granularity),
        in_(Staging::of(seat.device).up.queue()),
        out_(Staging::of(seat.device).down.queue()),
        pieces_(slots.count),
        up_(seat.device, Direction::up, in_.stream, slots.upBytes),
        down_(seat.device, Direction::down, out_.stream, slots.downBytes) {
    order(main, in_);
  }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() {
    if (finished_ == begun_) return;
    for (const Queue& queue : {in_, out_}) ignoringErrors([&] { waitFor(queue); });
  }

  void run() {
    while (!seat.job.failed()) {
      const bool began = begin();
      if (!began && finished_ == begun_) return;
      const bool uploaded = up_.advance();
      const bool downloaded = down_.advance();
      if (!finish() && !began && !uploaded && !downloaded) up_.idle();
    }
  }

 private:
  struct Piece {
    Event event;  ///< marks the end of its body, and then of its download
    Range items;
    std::size_t ticket = 0;  ///< of its download; 0 until that has been pushed
  };

  struct Chunk {
    Range items;
    StreamClock::time_point taken;
  };

  /// Sends the next piece on its way, if there is one and a slot for it.
  bool begin() {
    if (begun_ - finished_ == slots.count) return false;
    if (rest_.empty()) {
      if (chunks_.size() < ChunkScheduler::depth) rest_ = seat.take(chunks_.empty());
      if (rest_.empty()) return false;
      chunks_.push_back({rest_, StreamClock::now()});
    }
    // A device holds two chunks, so it takes two pieces of each to keep all slots busy.
    const Index half = divideUp(chunks_.back().items.size(), 2 * granularity_) * granularity_;
    const Index size = std::min({rest_.size(), slots.items, std::max(half, slots.leastItems)});
    const std::size_t slot = begun_++ % slots.count;
    Piece& piece = pieces_[slot];
    piece.items = {rest_.begin, rest_.begin + size};
    piece.ticket = 0;
    rest_.begin += size;
    forTransfers(slot, piece.items, Direction::up, [&](const Transfer& transfer) { up_.push(transfer); });
    up_.then([this, slot] { compute(slot); });
    return true;
  }

  void compute(std::size_t slot) {
    if (seat.job.failed()) return;
    Piece& piece = pieces_[slot];
    callBody(slot, piece.items, in_, out_);
    // The lane may still be busy with earlier pieces, which must not wait for this one.
    piece.event.record(main.stream);
    down_.then([this, &piece] { piece.event.holdBack(out_.stream); });
    forTransfers(slot, piece.items, Direction::down, [&](const Transfer& transfer) { down_.push(transfer); });
    down_.then([this, &piece] { piece.event.record(out_.stream); });
    piece.ticket = down_.ticket();
  }

  /// Frees the oldest slot, if its outputs are home.
  bool finish() {
    const Piece& piece = pieces_[finished_ % slots.count];
    if (finished_ == begun_ || piece.ticket == 0 || !down_.hasPassed(piece.ticket)) return false;
    const cudaError_t status = cudaEventQuery(piece.event.get());
    if (status == cudaErrorNotReady) return false;
    checkWork(status, seat.device, piece.items);
    ++finished_;
    if (const Chunk chunk = chunks_.front(); piece.items.end == chunk.items.end) {
      chunks_.pop_front();
      const StreamClock::time_point began =
          std::max(chunk.taken, std::exchange(lastFinish_, StreamClock::now()));
      seat.finish(chunk.items, std::chrono::duration<double>(lastFinish_ - began).count());
    }
    return true;
  }

  const Index granularity_;
  const Queue in_, out_;
  std::vector<Piece> pieces_;  ///< by slot
  std::size_t begun_ = 0;
  std::size_t finished_ = 0;
  std::deque<Chunk> chunks_;
  Range rest_;  ///< of the newest chunk
  StreamClock::time_point lastFinish_;
  Lane up_;
  Lane down_;
};

}  // namespace

std::size_t Slots::bytesFor(std::span<const HostArray> arrays, Index items) {
  std::size_t bytes = 0;
  for (const HostArray& array : arrays)
    bytes += divideUp(items * array.itemBytes, partAlignment) * partAlignment;
  return bytes;
}

void streamOn(const Loop::Seat& seat, std::span<const HostArray> arrays, const Slots& slots,
              Index granularity, std::span<void*> onDevice) {
  const Workplace workplace{seat, arrays, slots, onDevice};
  slots.count == 1 ? workplace.runInTurn() : Pipeline(workplace, granularity).run();
}

}  // namespace gpuctx::detail
