#include "memory/device_memory.hpp"

#include <gpuctx/detail/per_thread_order.hpp>

#include <algorithm>
#include <utility>

#include "core/bytes.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"
#include "split/memory_limit.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

/// With the device current.
void* allocate(Device& device, StreamRef stream, std::size_t bytes) {
  PhysicalGpu& gpu = DeviceState::of(device).gpu;
  for (int attempt = 0; attempt < 2 && bytes <= gpu.properties.totalGlobalMem; ++attempt) {
    if (void* memory = gpu.memoryPool.allocate(bytes, stream.handle)) return memory;
    gpu.memoryPool.trim();  // the second time, this returns what the failed attempt itself reserved
  }
  const PoolUsage pool = poolUsage(device);
  throwOutOfMemory(
      fmt::format("GPU {}: out of memory: {} bytes were asked for, and {} are free; gpuctx's pool has "
                  "{} in buffers, and holds {} more in the gaps between them",
                  device.id(), bytes, device.memory().freeBytes, pool.usedBytes, pool.keptBytes),
      device.id());
}

}  // namespace

std::size_t plannableBytes(Device& device) {
  const std::size_t bytes = allocatableBytes(device.memory().freeBytes) + poolUsage(device).keptBytes;
  return bytes / 10 * 9 / DeviceState::of(device).gpu.devices.size();
}

void fillWithZeros(const DeviceMemory& memory) {
  if (memory.bytes() == 0) return;
  const DeviceGuard guard(memory.device());
  check(cudaMemsetAsync(memory.data(), 0, memory.bytes(), memory.device().stream()), "clearing an array");
  orderAllStreamsAfterMain(memory.device());
}

DeviceMemory::DeviceMemory(Device& device, Lease* lease, Index count, std::size_t elementBytes)
    : DeviceMemory() {  // so that the destructor runs if the rest throws
  const std::size_t bytes = bytesOf(count, elementBytes, "elements");
  held_.device = &device;
  if (bytes == 0) return;
  const ThreadState caller = thisThread;
  const DeviceGuard guard(device);
  DeviceState& state = DeviceState::of(device);
  StreamRef stream = StreamRef::mainOf(device);  // created even for a lease, since the buffer is freed there
  if (lease) stream.handle = lease->stream();
  const CaptureId capture = stream.captureId();
  if (!capture) state.deferredFrees.prepareAllocation(stream);
  held_ = {.device = &device,
           .data = static_cast<std::byte*>(allocate(device, stream, bytes)),
           .bytes = bytes,
           .contextId = state.contextId,
           .thread = caller.inBody ? &thisThread : nullptr,
           .deviceEpoch = caller.deviceEpoch,
           .capture = capture};
  state.gpu.memoryPool.addUsedBytes(static_cast<Index>(bytes));
  // See Note [Default streams].
  if (!hasBlockingStreams(device) && !caller.inBody && !capture && !stream.legacy().isCapturing())
    stream.legacy().wait(stream);
  orderBeforePerThreadStream(device, stream.handle);
}

DeviceMemory::DeviceMemory(DeviceMemory&& other) noexcept : held_(std::exchange(other.held_, {})) {}

DeviceMemory& DeviceMemory::operator=(DeviceMemory&& other) noexcept {
  DeviceMemory old(std::move(other));
  std::swap(held_, old.held_);
  return *this;
}

DeviceMemory::~DeviceMemory() {
  if (!held_.data || !cudaIsAvailable()) return;
  DeviceState& state = DeviceState::of(*held_.device);
  MemoryPool& pool = state.gpu.memoryPool;
  if (!state.gpu.isLive(held_.contextId)) return;
  const ContextScope scope(state.gpu.context);
  const bool isPrivate =
      thisThread.inBody && held_.thread == &thisThread && held_.deviceEpoch == thisThread.deviceEpoch;
  const PendingFree buffer{held_.data, held_.bytes, isPrivate, held_.capture};
  bool isDeferred = false;
  ignoringErrors([&] {
    pool.addUsedBytes(-static_cast<Index>(held_.bytes));
    if (!state.isReady() || !pool.isSupported()) return;  // a released device is not started again
    state.deferredFrees.add(buffer);
    isDeferred = true;
  });
  if (isDeferred) return;
  ignoringErrors([&] {
    DeferredFreeList::freeNow(state.gpu, {&buffer, 1});
    pool.trim();
  });
}

std::byte* DeviceMemory::data() const {
  if (!held_.data) return nullptr;
  requireNotForked();
  if (!DeviceState::of(*held_.device).gpu.isLive(held_.contextId))
    throwInvalid("this buffer became invalid when other code reset GPU {}", held_.device->id());
  return held_.data;
}

Device& DeviceMemory::device() const {
  if (!held_.device) throwInvalid("this buffer has no device: it was moved from, or made without one");
  return *held_.device;
}

void requireSize(std::size_t given, std::size_t expected, const char* call) {
  if (given != expected) throwInvalid("{} was given {} elements, but needs {}", call, given, expected);
}

}  // namespace gpuctx::detail

namespace gpuctx {

PoolUsage poolUsage(Device& device) {
  const DeviceGuard guard(device);
  detail::PhysicalGpu& gpu = detail::DeviceState::of(device).gpu;
  std::size_t used = gpu.memoryPool.bytes(cudaMemPoolAttrUsedMemCurrent);
  for (Device* slice : gpu.devices)
    used -= std::min(used, detail::DeviceState::of(*slice).deferredFrees.pendingBytes());
  const std::size_t reserved = std::max(used, gpu.memoryPool.bytes(cudaMemPoolAttrReservedMemCurrent));
  return {used, reserved - used, gpu.stagingPool.allocatedBytes()};
}

void trimPool(Device& device) {
  detail::requireNotForked();
  detail::DeviceState::of(device).gpu.memoryPool.trim();
}

}  // namespace gpuctx
