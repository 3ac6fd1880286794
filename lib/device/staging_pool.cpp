#include "device/staging_pool.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

StagingPool::Buffer::Buffer(const PhysicalGpu& gpu) : contextId(gpu.contextId()), lastUse(gpu.context) {
  const ContextScope scope(gpu.context);
  check(cudaHostAlloc(reinterpret_cast<void**>(&data), bufferBytes, cudaHostAllocPortable),
        "allocating a staging buffer");
}

StagingPool::Buffer::~Buffer() {
  const ContextScope scope(lastUse.stream().context);
  ignoringErrors([&] { lastUse.synchronize(); });
  clearLastError(cudaFreeHost(data));
}

void StagingPool::Release::operator()(Buffer* buffer) const noexcept {
  const std::lock_guard lock(pool->mutex_);
  --pool->held_;
  pool->idle_.emplace_back(buffer);  // within the capacity
}

/// A reset has freed their memory and events already, so their destructors must not run.
void StagingPool::dropInvalid(Buffers& buffers) const {
  const ContextId current = gpu_.contextId();
  for (auto& buffer : buffers) {
    if (buffer->contextId != current) std::ignore = buffer.release();
  }
  std::erase(buffers, nullptr);
}

StagingPool::Handle StagingPool::tryAcquire() {
  const RelaxedCaptureScope relaxed;
  const std::lock_guard lock(mutex_);
  dropInvalid(idle_);
  auto found = std::ranges::find_if(idle_, [](const auto& idle) { return idle->lastUse.isComplete(); });
  if (found == idle_.end()) {
    const auto allocate = [&] { found = idle_.insert(found, std::make_unique<Buffer>(gpu_)); };
    if (held_ + idle_.size() >= maxBuffers - reservedBuffers || !hasMemoryFor(allocate)) return {};
  }
  Handle buffer(found->release(), {this});
  idle_.erase(found);
  ++held_;
  return buffer;
}

StagingPool::Buffer& StagingPool::reserved(std::size_t index) {
  const RelaxedCaptureScope relaxed;
  dropInvalid(reserved_);
  while (reserved_.size() <= index) reserved_.push_back(std::make_unique<Buffer>(gpu_));
  return *reserved_[index];
}

std::size_t StagingPool::allocatedBytes() {
  const std::scoped_lock lock(reservedMutex, mutex_);
  dropInvalid(reserved_);
  dropInvalid(idle_);
  return (reserved_.size() + held_ + idle_.size()) * bufferBytes;
}

void StagingPool::trim() noexcept {
  const std::scoped_lock lock(reservedMutex, mutex_);
  for (Buffers* buffers : {&reserved_, &idle_}) {
    dropInvalid(*buffers);
    buffers->clear();
  }
}

}  // namespace gpuctx::detail
