#pragma once

#include <deque>
#include <functional>

#include "copy/copy.hpp"
#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// Feeds uploads or downloads into one stream, in order.
///
/// A copy of pageable memory is cut into pieces that pass through a ring of staging buffers. The host thread
/// pool only moves bytes between those buffers and the user's memory. The thread that owns the queue makes
/// every CUDA call and never blocks, so it can drive several queues at once.
class CopyQueue {
 public:
  /// `expectedBytes` is an estimate of all that it will copy.
  CopyQueue(Device& device, Direction direction, StreamRef stream, std::size_t expectedBytes);
  CopyQueue(const CopyQueue&) = delete;
  CopyQueue& operator=(const CopyQueue&) = delete;
  /// If work is left, waits for what has begun and drops the rest.
  ~CopyQueue();

  void push(const Copy& copy);
  /// Calls `action` once all that was pushed before is on the stream.
  void then(std::function<void()> action);

  /// The position after all that has been pushed so far.
  std::size_t end() const { return retired_ + steps_.size(); }
  /// Whether all before this position is on the stream, and its pageable memory has been read or written.
  bool hasReached(std::size_t position) const { return (isUpload_ ? issued_ : retired_) >= position; }
  bool isFlushed() const { return hasReached(end()); }

  /// Does what it can without blocking. Returns false if that was nothing.
  bool advance();
  /// Advances the queues side by side until all are flushed.
  static void flush(std::span<CopyQueue* const> queues);

 private:
  struct Step {
    Copy copy = {};
    bool isStaged = false;
    std::function<void()> action = {};  ///< in place of a copy
    StagingPool::Buffer* buffer = nullptr;
    std::unique_ptr<TaskGroup> hostCopy = {};
  };

  Step& at(std::size_t position) { return steps_[position - retired_]; }
  /// Each step goes through these four in turn. They return false if it has to wait.
  bool prepare(Step& step);
  bool issue(Step& step);
  bool complete(Step& step);
  bool retire(Step& step);
  void submitHostCopy(Step& step, const Copy& copy);

  Device& device_;
  PhysicalGpu& gpu_;
  const StreamRef stream_;
  const bool isUpload_;
  const std::size_t maxBuffers_;
  const std::size_t pieceBytes_;
  const std::size_t expectedBytes_;
  std::size_t submittedBytes_ = 0;
  std::vector<StagingPool::Handle> buffers_;
  std::vector<StagingPool::Buffer*> freeBuffers_;

  std::deque<Step> steps_;
  std::size_t prepared_ = 0;
  std::size_t issued_ = 0;
  std::size_t completed_ = 0;
  std::size_t retired_ = 0;
};

}  // namespace gpuctx::detail
