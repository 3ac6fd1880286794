#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "device/physical_gpu.hpp"

// Note [Freeing buffers]
// Any blocking stream may still be using a buffer, and CUDA cannot list the user's streams. Only an event on
// the legacy default stream waits for all of them, and that event is a barrier for all of them. So buffers
// are freed in batches, with one barrier per batch, and with none if every blocking stream is idle.
//
// A batch is freed on the main stream, so that the next allocations can reuse it at once. But a slice or
// another GPU may still be reading it, and making the main stream wait for those would tie a fast device to a
// slow one. So if any of them is busy, the batch is freed on a side stream that waits for all of them.

namespace gpuctx::detail {

struct PendingFree {
  void* memory;
  std::size_t bytes;
  bool isPrivate = false;  ///< no other device can have used it
  CaptureId capture = 0;   ///< the capture in which it was allocated, if any
};

/// Frees a device's pool memory once no stream can be using it. Like that memory, the list survives a reset.
class DeferredFreeList {
 public:
  explicit DeferredFreeList(Device& device) : device_(device) {}

  /// The device must be current and have its main stream. If this throws, the caller still owns the memory.
  void add(const PendingFree& buffer);
  /// Queues the frees now, unless a stream that they would have to wait for is being captured.
  void flush();

  /// Call it before an allocation on a stream that is not being captured. Once much memory is waiting on the
  /// side stream, the allocation waits for that. Otherwise a host that runs ahead of the GPU would take new
  /// memory for each buffer.
  void prepareAllocation(StreamRef stream);

  /// If the device has had a buffer: waits for the GPU, frees what is pending, and trims the pool.
  void release() noexcept;
  std::size_t pendingBytes() const { return pendingBytes_; }

  /// Makes later frees on a GPU wait for what is on a stream now, which may be any stream of the user's.
  static void addReader(const PhysicalGpu& gpu, StreamRef stream);
  /// With the GPU's context current: waits for all GPUs, and frees the buffers. If it throws, it freed none.
  static void freeNow(PhysicalGpu& gpu, std::span<const PendingFree> buffers);

 private:
  bool isFull() const;
  /// Returns false if the capture has ended.
  bool freeInGraph(const PendingFree& buffer) const;
  StreamRef sideStream() const;
  void forEachReader(bool isPrivate, const std::function<void(StreamRef)>& visit) const;

  Device& device_;
  std::mutex mutex_;
  std::vector<PendingFree> pending_;
  std::atomic<std::size_t> pendingCount_ = 0;
  std::atomic<std::size_t> pendingBytes_ = 0;
  std::atomic<std::size_t> sideStreamBytes_ = 0;
  std::atomic<bool> hasAllocated_ = false;
  std::atomic<bool> waitsForUserStreams_ = false;
};

}  // namespace gpuctx::detail
