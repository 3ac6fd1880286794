#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/tuning.hpp"
#include "cuda/event.hpp"

namespace gpuctx::detail {

struct PhysicalGpu;

/// The pinned host buffers that one GPU's copies pass through. They are allocated on demand. Thread-safe.
class StagingPool {
 public:
  static constexpr std::size_t bufferBytes = tuning::stagingBufferBytes;
  /// The limit that PoolUsage documents.
  static constexpr std::size_t maxBuffers = (std::size_t{256} << 20) / bufferBytes;
  /// `tryAcquire` leaves this many for `acquireFor`.
  static constexpr std::size_t reservedBuffers = 2;

  struct Buffer {
    explicit Buffer(const PhysicalGpu& gpu);
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    const ContextId contextId;
    /// Record it after the GPU work that uses the buffer.
    Event lastUse;
    std::byte* data = nullptr;
  };

  /// Returns a buffer to the pool, where it is not reused before `lastUse`.
  struct Release {
    StagingPool* pool;
    void operator()(Buffer* buffer) const noexcept;
  };
  using Handle = std::unique_ptr<Buffer, Release>;

  explicit StagingPool(PhysicalGpu& gpu) : gpu_(gpu) { idle_.reserve(maxBuffers); }

  /// A buffer that the host may write at once. Null if all are in use and no more can be allocated.
  Handle tryAcquire();
  /// A buffer for use in stream order only: the stream waits for its last use, and the host does not. Lock
  /// `reservedMutex` while holding any, and hold at most `reservedBuffers`.
  Handle acquireFor(StreamRef stream);
  std::mutex reservedMutex;

  std::size_t allocatedBytes();
  /// Frees the buffers that nobody holds, after their last use.
  void trim() noexcept;

 private:
  using Buffers = std::vector<std::unique_ptr<Buffer>>;

  // These are called with the mutex locked.
  void dropInvalid();
  Handle take(Buffers::iterator idle);
  Handle allocate();

  PhysicalGpu& gpu_;
  std::mutex mutex_;
  Buffers idle_;
  std::size_t held_ = 0;
};

}  // namespace gpuctx::detail
