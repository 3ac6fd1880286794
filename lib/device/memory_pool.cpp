#include "device/memory_pool.hpp"

#include "device/device_state.hpp"

namespace gpuctx::detail {

bool MemoryPool::isSupported() const { return gpu_.properties.memoryPoolsSupported != 0; }

cudaMemPool_t MemoryPool::handle() {
  if (cudaMemPool_t pool = handle_) return pool;
  const std::lock_guard lock(createMutex_);
  if (handle_) return handle_;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu_.ordinal;
  cudaMemPool_t pool = nullptr;
  const RelaxedCaptureScope relaxed;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  return handle_ = pool;
}

void* MemoryPool::allocate(std::size_t bytes, cudaStream_t stream) {
  const RelaxedCaptureScope relaxed;
  void* memory = nullptr;
  const cudaError_t status = stream && isSupported()
                                 ? cudaMallocFromPoolAsync(&memory, bytes, handle(), stream)
                                 : cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    clearLastError(status);
    return nullptr;
  }
  check(status, "allocating a buffer");
  return memory;
}

void MemoryPool::free(void* memory, cudaStream_t stream) const {
  const RelaxedCaptureScope relaxed;
  // cudaFree would leave pool memory in the pool's count of used bytes.
  check(stream && isSupported() ? cudaFreeAsync(memory, stream) : cudaFree(memory), "freeing a buffer");
}

std::size_t MemoryPool::maxCachedBytes() const { return gpu_.properties.totalGlobalMem / 8; }

void MemoryPool::addUsedBytes(Index change) {
  if (!isSupported()) return;
  const auto maxCached = static_cast<Index>(maxCachedBytes());
  const std::lock_guard lock(thresholdMutex_);
  usedBytes_ += change;
  if (const Index cached = threshold_ - usedBytes_; cached >= maxCached / 2 && cached <= maxCached) return;
  const RelaxedCaptureScope relaxed;
  Index threshold = usedBytes_ + maxCached * 3 / 4;
  const cudaError_t status = cudaMemPoolSetAttribute(handle(), cudaMemPoolAttrReleaseThreshold, &threshold);
  clearLastError(status);
  if (status == cudaSuccess) threshold_ = threshold;
}

std::size_t MemoryPool::bytes(cudaMemPoolAttr attribute) {
  std::uint64_t value = 0;
  const RelaxedCaptureScope relaxed;
  if (isSupported()) check(cudaMemPoolGetAttribute(handle(), attribute, &value), "querying the memory pool");
  return value;
}

void MemoryPool::trim() {
  if (!handle_ || !gpu_.isRunning()) return;
  const ContextScope scope(gpu_.context);
  for (Device* device : gpu_.devices) DeviceState::of(*device).deferredFrees.flush();
  gpu_.synchronize();
  for (Device* device : gpu_.devices) {
    // The pool learns of a free on a slice's stream only when that very stream is synchronized.
    if (device->isSlice() && device->isStarted()) device->synchronize();
  }
  check(cudaMemPoolTrimTo(handle_, 0), "trimming the memory pool");
}

}  // namespace gpuctx::detail
