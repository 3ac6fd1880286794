#include "pool.hpp"

#include <algorithm>

#include "context.hpp"

namespace gpuctx::sim {
namespace {

constexpr std::size_t chunkBytes = std::size_t{32} << 20;
constexpr std::size_t poolAlignment = 512;
/// A pool never gets the last of a GPU's memory.
constexpr std::size_t driverBytes = std::size_t{2} << 20;

constexpr std::size_t divideUp(std::size_t bytes, std::size_t unit) {
  return bytes / unit + (bytes % unit != 0);
}

}  // namespace

std::size_t Pool::allocate(std::size_t bytes) {
  require(bytes <= gpus()[ordinal].totalBytes(), cudaErrorMemoryAllocation);
  std::size_t offset = 0;
  for (const auto& [begin, size] : sizes_) {
    if (begin - offset >= bytes) break;
    offset = divideUp(begin + size, poolAlignment) * poolAlignment;
  }
  sizes_[offset] = bytes;
  usedBytes_ += bytes;
  const std::size_t chunks = std::max(chunks_, chunksInUse());
  if (chunks > chunks_ && (chunks - chunks_) * chunkBytes + driverBytes > freeBytes(ordinal)) {
    free(offset);
    throw Failure{cudaErrorMemoryAllocation};
  }
  chunks_ = chunks;
  peakUsedBytes_ = std::max(peakUsedBytes_, usedBytes_);
  return offset;
}

void Pool::free(std::size_t offset) { usedBytes_ -= sizes_.extract(offset).mapped(); }

void Pool::trimTo(std::uint64_t bytes) {
  if (reservedBytes() > bytes) chunks_ = std::max(chunksInUse(), divideUp(bytes, chunkBytes));
}

std::uint64_t Pool::reservedBytes() const { return chunks_ * chunkBytes; }

std::size_t Pool::chunksInUse() const {
  std::size_t count = 0;
  std::size_t end = 0;
  for (const auto& [begin, size] : sizes_) {
    const std::size_t first = std::max(end, begin / chunkBytes);
    end = divideUp(begin + size, chunkBytes);
    count += end - first;
  }
  return count;
}

Registry<Pool, cudaMemPool_t>& pools() {
  static auto& registry = *new Registry<Pool, cudaMemPool_t>("memory pool");
  return registry;
}

void releaseAboveThresholds(int ordinal) {
  for (const auto& [handle, pool] : pools().live) {
    if (pool->ordinal == ordinal) pool->trimTo(pool->releaseThreshold);
  }
}

}  // namespace gpuctx::sim
