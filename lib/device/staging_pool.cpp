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
void StagingPool::dropInvalid() {
  const ContextId current = gpu_.contextId();
  for (auto& buffer : idle_) {
    if (buffer->contextId != current) std::ignore = buffer.release();
  }
  std::erase(idle_, nullptr);
}

StagingPool::Handle StagingPool::take(Buffers::iterator idle) {
  Handle buffer(idle->release(), {this});
  idle_.erase(idle);
  ++held_;
  return buffer;
}

StagingPool::Handle StagingPool::allocate() {
  idle_.push_back(std::make_unique<Buffer>(gpu_));
  return take(idle_.end() - 1);
}

StagingPool::Handle StagingPool::tryAcquire() {
  const RelaxedCaptureScope relaxed;
  const std::lock_guard lock(mutex_);
  dropInvalid();
  if (held_ >= maxBuffers - reservedBuffers) return {};
  const auto found = std::ranges::find_if(idle_, [](const auto& idle) { return idle->lastUse.isComplete(); });
  if (found != idle_.end()) return take(found);
  Handle buffer;
  if (held_ + idle_.size() < maxBuffers) hasMemoryFor([&] { buffer = allocate(); });
  return buffer;
}

StagingPool::Handle StagingPool::acquireFor(StreamRef stream) {
  const RelaxedCaptureScope relaxed;
  const std::lock_guard lock(mutex_);
  dropInvalid();
  // One that another stream still uses would make this one wait for unrelated work, so it is the last resort.
  auto found = std::ranges::find_if(idle_, [&](const auto& idle) {
    return idle->lastUse.stream() == stream || idle->lastUse.isComplete();
  });
  if (found == idle_.end()) {
    if (held_ + idle_.size() < maxBuffers) return allocate();
    found = idle_.begin();
  }
  stream.wait((*found)->lastUse);
  return take(found);
}

std::size_t StagingPool::allocatedBytes() {
  const std::lock_guard lock(mutex_);
  dropInvalid();
  return (held_ + idle_.size()) * bufferBytes;
}

void StagingPool::trim() noexcept {
  const std::lock_guard lock(mutex_);
  dropInvalid();
  idle_.clear();
}

}  // namespace gpuctx::detail
