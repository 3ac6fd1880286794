#include "copy/copy_queue.hpp"

#include <algorithm>
#include <bit>

#include "copy/host_copy.hpp"
#include "copy/route.hpp"
#include "core/bytes.hpp"
#include "device/device_state.hpp"

// Note [Staging and CPU caches]
// A DMA transfer is half as fast on bytes that are in a core's private cache as on those in the shared cache
// or in memory. In the middle of a long copy, later pieces evict a buffer from the cores before the GPU reads
// it, since the ring is larger than all private caches together. Nothing does that for the first and last
// pieces, so those bypass the caches explicitly, which costs the threads more time.

namespace gpuctx::detail {

CopyQueue::CopyQueue(Device& device, Direction direction, StreamRef stream, std::size_t expectedBytes)
    : device_(device),
      gpu_(DeviceState::of(device).gpu),
      stream_(stream),
      isUpload_(direction == Direction::upload),
      // Each of a GPU's devices may have a queue in each direction.
      maxBuffers_(std::min(isUpload_ ? tuning::uploadBuffers : tuning::downloadBuffers,
                           divideUp(StagingPool::maxBuffers, 2 * gpu_.devices.size()))),
      pieceBytes_(std::clamp(std::bit_ceil(expectedBytes / tuning::minStagedPieces),
                             tuning::minStagedPieceBytes, StagingPool::bufferBytes)),
      expectedBytes_(expectedBytes) {}

CopyQueue::~CopyQueue() {
  for (const Step& step : steps_) {
    if (step.hostCopy) gpu_.node.hostThreads.wait(*step.hostCopy);
  }
  if (!isFlushed()) ignoringErrors([&] { stream_.synchronize(); });
}

void CopyQueue::push(const Copy& copy) {
  if (copy.bytes() == 0) return;
  if (copy.isPiecewise()) {
    for (const Copy& piece : copy.splitAtRegistrations()) push(piece);
    return;
  }
  const bool isInline =
      readsPageableAtOnce(device_) && copy.rows == 1 && copy.width <= tuning::maxInlineUploadBytes;
  if ((!copy.isPageableUpload() || isInline) && !copy.isPageableDownload()) return steps_.push_back({copy});
  for (std::size_t i = 0; i < copy.pieceCount(pieceBytes_); ++i)
    steps_.push_back({.copy = copy.piece(i, pieceBytes_), .isStaged = true});
}

void CopyQueue::then(std::function<void()> action) { steps_.push_back({.action = std::move(action)}); }

void CopyQueue::submitHostCopy(Step& step, const Copy& copy) {
  // See Note [Staging and CPU caches].
  constexpr std::size_t edge = tuning::uncachedEdgeBytes;
  HostThreadPool& threads = gpu_.node.hostThreads;
  const bool isLinkBound =
      expectedBytes_ > tuning::minStagedPieceBytes && threads.size() >= tuning::threadsToSaturateLink;
  const bool isLate = submittedBytes_ + edge >= expectedBytes_ && submittedBytes_ < expectedBytes_ + edge;
  const bool isEarly = submittedBytes_ < edge / 2;
  submittedBytes_ += copy.bytes();
  Cached cached = Cached::source;
  if (isLinkBound && isUpload_ && !isEarly && !isLate) cached = Cached::both;
  if (isLinkBound && !isUpload_ && isLate) cached = Cached::neither;
  auto tasks = hostCopyTasks(copy, cached);
  threads.submit(*tasks);
  step.hostCopy = std::move(tasks);
}

/// Finds a staging buffer, and for an upload begins to fill it.
bool CopyQueue::prepare(Step& step) {
  if (!step.isStaged) return true;
  if (freeBuffers_.empty() && buffers_.size() < maxBuffers_) {
    if (auto buffer = gpu_.stagingPool.tryAcquire())
      freeBuffers_.push_back(buffers_.emplace_back(std::move(buffer)).get());
  }
  if (freeBuffers_.empty()) return buffers_.empty();
  step.buffer = freeBuffers_.back();
  freeBuffers_.pop_back();
  if (isUpload_) submitHostCopy(step, step.copy.into(step.buffer->data));
  return true;
}

/// Puts the step on the stream.
bool CopyQueue::issue(Step& step) {
  if (step.action) {
    step.action();
  } else if (!step.buffer) {
    enqueueCudaCopy(step.copy, stream_);
    // Other threads hold all of the pool's buffers, so CUDA has to stage this piece by itself.
    if (step.isStaged) stream_.synchronize();
  } else {
    if (isUpload_ && !step.hostCopy->isDone()) return false;
    enqueueCudaCopy(isUpload_ ? step.copy.outOf(step.buffer->data) : step.copy.into(step.buffer->data),
                    stream_);
    step.buffer->lastUse.record(stream_);
  }
  return true;
}

/// Once the GPU is done with the buffer, begins to empty it if this is a download.
bool CopyQueue::complete(Step& step) {
  if (step.buffer && !step.buffer->lastUse.isComplete()) return false;
  if (step.buffer && !isUpload_) submitHostCopy(step, step.copy.outOf(step.buffer->data));
  return true;
}

/// Makes the buffer available to a later step.
bool CopyQueue::retire(Step& step) {
  if (step.hostCopy && !step.hostCopy->isDone()) return false;
  if (step.buffer) freeBuffers_.push_back(step.buffer);
  return true;
}

bool CopyQueue::advance() {
  if (steps_.empty()) return false;
  const DeviceGuard guard(device_);
  const auto progress = [&] { return prepared_ + issued_ + completed_ + retired_; };
  const std::size_t before = progress();
  while (completed_ < issued_ && complete(at(completed_))) ++completed_;
  for (; retired_ < completed_ && retire(steps_.front()); ++retired_) steps_.pop_front();
  while (prepared_ < end() && prepare(at(prepared_))) ++prepared_;
  while (issued_ < prepared_ && issue(at(issued_))) ++issued_;
  return progress() != before;
}

void CopyQueue::flush(std::span<CopyQueue* const> queues) {
  if (queues.empty()) return;
  const auto allAreFlushed = [&] { return std::ranges::all_of(queues, &CopyQueue::isFlushed); };
  queues.front()->gpu_.node.hostThreads.poll(allAreFlushed, [&] {
    bool hasAdvanced = false;
    for (CopyQueue* queue : queues) hasAdvanced = queue->advance() || hasAdvanced;
    return hasAdvanced;
  });
}

}  // namespace gpuctx::detail
