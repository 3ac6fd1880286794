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
  /// This many of them are only for copies between GPUs, which cannot wait for a buffer.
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
  /// One of the reserved buffers. Lock `reservedMutex` for this, and order all its uses on a stream that is
  /// synchronized before `trim`.
  Buffer& reserved(std::size_t index);
  std::mutex reservedMutex;

  std::size_t allocatedBytes();
  /// Frees the buffers that nobody holds, after their last use.
  void trim() noexcept;

 private:
  using Buffers = std::vector<std::unique_ptr<Buffer>>;

  void dropInvalid(Buffers& buffers) const;

  PhysicalGpu& gpu_;
  std::mutex mutex_;
  Buffers reserved_;
  Buffers idle_;
  std::size_t held_ = 0;
};

}  // namespace gpuctx::detail
