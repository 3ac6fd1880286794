#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "registry.hpp"

namespace gpuctx::sim {

/// A memory pool's use of its GPU. Allocations lie first-fit in one address range, and memory is reserved and
/// released in chunks, so a chunk with any allocation in it is kept. A pool and its allocations outlive a
/// reset.
class Pool {
 public:
  explicit Pool(int gpuOrdinal) : ordinal(gpuOrdinal) {}

  const int ordinal;
  std::set<int> peers;  ///< the other GPUs that were granted access
  cudaMemPool_t handle = nullptr;
  std::uint64_t releaseThreshold = 0;

  /// Returns the offset, or fails if the GPU cannot give the chunks.
  std::size_t allocate(std::size_t bytes);
  void free(std::size_t offset);
  void trimTo(std::uint64_t bytes);
  std::uint64_t usedBytes() const { return usedBytes_; }
  std::uint64_t peakUsedBytes() const { return peakUsedBytes_; }
  std::uint64_t reservedBytes() const;

 private:
  std::size_t chunksInUse() const;

  std::map<std::size_t, std::size_t> sizes_;  ///< by offset
  std::uint64_t usedBytes_ = 0;
  std::uint64_t peakUsedBytes_ = 0;
  std::size_t chunks_ = 0;  ///< one that is not in use can be mapped anywhere
};

Registry<Pool, cudaMemPool_t>& pools();
/// Called when the host synchronizes: each pool of the GPU releases the memory above its threshold.
void releaseAboveThresholds(int ordinal);

}  // namespace gpuctx::sim
