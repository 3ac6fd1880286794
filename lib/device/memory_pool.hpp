#pragma once

#include <gpuctx/range.hpp>

#include <cuda_runtime_api.h>

#include <atomic>
#include <mutex>

namespace gpuctx::detail {

struct PhysicalGpu;

/// gpuctx's stream-ordered memory pool on one GPU. The pool and its allocations survive a reset.
class MemoryPool {
 public:
  explicit MemoryPool(PhysicalGpu& gpu) : gpu_(gpu) {}

  /// Some virtual GPUs have no pools. There, every allocation is a cudaMalloc.
  bool isSupported() const;
  /// Creates the pool on first use, which needs a current context.
  cudaMemPool_t handle();
  bool is(cudaMemPool_t pool) const { return pool == handle_; }

  /// These two need the GPU's context to be current. A null stream means cudaMalloc and cudaFree.
  /// `allocate` returns null if the GPU is out of memory.
  void* allocate(std::size_t bytes, cudaStream_t stream);
  void free(void* memory, cudaStream_t stream) const;

  /// The most free memory that the pool keeps for reuse.
  std::size_t maxCachedBytes() const;
  /// Call it for each buffer that is allocated or freed. CUDA's release threshold counts memory in use too,
  /// so it has to track that.
  void addUsedBytes(Index change);
  /// A size that CUDA reports; 0 without pools.
  std::size_t bytes(cudaMemPoolAttr attribute);

  /// Flushes the deferred frees, waits for the GPU, and returns the cached memory to the driver.
  void trim();

 private:
  PhysicalGpu& gpu_;
  std::mutex createMutex_;
  std::atomic<cudaMemPool_t> handle_ = nullptr;
  std::mutex thresholdMutex_;
  Index usedBytes_ = 0;
  Index threshold_ = 0;
};

}  // namespace gpuctx::detail
