#pragma once

#include <gpuctx/device.hpp>

#include <mutex>
#include <string>
#include <vector>

#include "cuda/driver.hpp"
#include "device/scores.hpp"

namespace gpuctx::detail {

/// One life of a GPU's primary context. A reset keeps the pointer, and gives a new id.
using ContextId = unsigned long long;

/// A physical GPU: what its slices share.
struct PhysicalGpu {
  /// Reads its facts once, without starting it. A GPU that cannot be read has a `defect`.
  PhysicalGpu(int cudaOrdinal, bool peersAllowed);

  int ordinal;
  bool allowsPeers;
  CUdevice handle = 0;
  cudaDeviceProp properties{};
  Ratings ratings;
  std::string uuid;
  bool exclusive = false;
  /// In exclusive mode, whether the one process is an MPS server, whose clients share the GPU.
  bool sharedByMps = false;
  /// Why it can never be used; empty if it can.
  std::string defect;
  std::vector<Device*> devices;

  /// Null until the first start. gpuctx never lets go of it, since the user's memory lives there.
  std::atomic<CUcontext> context = nullptr;

  /// The list of the GPUs that have a `context`. It only grows, so reading it takes no lock or allocation.
  static PhysicalGpu* lastStarted();
  PhysicalGpu* startedBefore = nullptr;

  /// Makes sure that the primary context exists. `device` is for the message.
  ContextId start(int device);

  /// Whether anyone in the process has started it.
  bool isRunning() const;

  /// Waits for all its streams, if it is running. For slices that costs less than a wait for each.
  void synchronize();

  /// Some virtual GPUs have none.
  bool hasPools() const { return properties.memoryPoolsSupported != 0; }
  /// gpuctx's own memory pool, made on first need with a context current. Like its allocations, it outlives
  /// a reset.
  cudaMemPool_t pool();
  bool owns(cudaMemPool_t pool) const { return pool == pool_; }
  /// With its context current: from the pool in stream order or, for a null stream or where there is no pool,
  /// by cudaMalloc. Null if memory is out.
  void* allocate(std::size_t bytes, cudaStream_t stream);
  /// The reverse, with a null stream if and only if that had one.
  void free(void* memory, cudaStream_t stream) const;
  /// Frees the buffers that have ended, waits for the GPU, and gives back what the pool keeps, if there is
  /// one.
  void trimPool();

  bool isLive(ContextId id) const {
    ContextId now = 0;
    return id != 0 && retryOnce(driver.ctxGetId, context.load(std::memory_order_acquire), &now) && now == id;
  }

 private:
  std::mutex mutex_;
  ContextId id_ = 0;
  std::atomic<cudaMemPool_t> pool_ = nullptr;
};

}  // namespace gpuctx::detail
