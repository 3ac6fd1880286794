#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/stream_ref.hpp"
#include "device/physical_gpu.hpp"

// Note [Freeing buffers]
// Any blocking stream may still be using a buffer, and CUDA cannot list the user's. Only an event on the
// legacy default stream follows them all, and that is a barrier for all of them. So buffers are freed in
// batches, with one barrier each, and none if every blocking stream is idle.
//
// A batch is freed on the main stream, so that the next buffers can reuse it at once. But a slice or another
// GPU may still be reading it, and making the main stream wait for those would tie a fast device to a slow
// one. So if any of them is busy, it is freed on a side stream that waits for them all.

namespace gpuctx::detail {

struct PendingFree {
  void* memory;
  std::size_t bytes;
  bool isPrivate = false;  ///< no other device has seen it
  CaptureId capture = 0;   ///< during which it was allocated, if any
};

/// Frees a device's pool memory once nothing can be using it. Like that memory, it outlives a reset.
class DeferredFreeList {
 public:
  explicit DeferredFreeList(Device& device) : device_(device) {}

  /// With the device current and its main stream made. If it throws, it has not taken the memory.
  void add(const PendingFree& buffer);
  /// Queues the frees now, unless a stream that they would have to follow is being captured.
  void flush();
  /// Call before an allocation on a stream that is not being captured. Once more than `mostBytes` wait on the
  /// side stream, that stream follows it: else a host that runs ahead would take fresh memory for each
  /// buffer.
  void prepareAllocation(Queue queue, std::size_t mostBytes);
  /// Waits for the GPU, frees what is pending, and trims the pool, if the device has had a buffer.
  void release() noexcept;
  std::size_t pendingBytes() const { return pendingBytes_; }

  /// Keeps a GPU's buffers from being freed under what is on a stream now, which may be any of the user's.
  static void protect(const PhysicalGpu& gpu, Queue queue);

 private:
  bool isFull() const;
  /// False if the capture has ended.
  bool freeInGraph(const PendingFree& buffer) const;
  Queue sideStream() const;
  void forEachReader(bool isPrivate, const std::function<void(Queue)>& visit) const;

  Device& device_;
  std::mutex mutex_;
  std::vector<PendingFree> pending_;
  std::atomic<std::size_t> pendingCount_ = 0;
  std::atomic<std::size_t> pendingBytes_ = 0;
  std::atomic<std::size_t> sideStreamBytes_ = 0;
  std::atomic<bool> hasAllocated_ = false;
  std::atomic<bool> followsUserStreams_ = false;
};

/// With its context current: waits for all that can reach the buffers, and frees them. If it throws, it has
/// freed none.
void freeNow(PhysicalGpu& gpu, std::span<const PendingFree> buffers);

}  // namespace gpuctx::detail
