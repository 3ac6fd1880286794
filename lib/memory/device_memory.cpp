// Device memory, from a stream-ordered pool per GPU.

#include "memory/device_memory.hpp"

#include <gpuctx/buffer.hpp>

#include <algorithm>
#include <utility>

#include "context/context_state.hpp"
#include "copy/copy_via_host.hpp"
#include "core/bytes.hpp"
#include "device/device_state.hpp"
#include "split/memory_limit.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

std::size_t mostKeptBytes(const PhysicalGpu& gpu) { return gpu.properties.totalGlobalMem / 8; }

/// CUDA's threshold counts the memory in use too, so it has to follow that.
class Threshold {
 public:
  static Threshold& of(const PhysicalGpu& gpu) {
    static auto& all = *new std::vector<Threshold>(ContextState::instance().inventory().gpus.size());
    return all[gpu.ordinal];
  }

  void follow(PhysicalGpu& gpu, Index change) {
    if (!gpu.hasPools()) return;
    const auto kept = static_cast<Index>(mostKeptBytes(gpu));
    const std::lock_guard lock(mutex_);
    used_ += change;
    if (value_ - used_ >= kept / 2 && value_ - used_ <= kept) return;
    const OutsideCapture outside;
    Index wanted = used_ + kept * 3 / 4;
    const cudaError_t status = cudaMemPoolSetAttribute(gpu.pool(), cudaMemPoolAttrReleaseThreshold, &wanted);
    clearLastError(status);
    if (status == cudaSuccess) value_ = wanted;
  }

 private:
  std::mutex mutex_;
  Index used_ = 0;
  Index value_ = 0;
};

/// With the device current.
void* allocate(Device& device, Queue queue, std::size_t bytes) {
  PhysicalGpu& gpu = DeviceState::of(device).gpu;
  for (int attempt = 0; attempt < 2 && bytes <= gpu.properties.totalGlobalMem; ++attempt) {
    if (void* memory = gpu.allocate(bytes, queue.stream)) return memory;
    gpu.trimPool();  // the second time, for what the attempt itself took
  }
  const PoolUsage pool = poolUsage(device);
  throwOutOfMemory(
      fmt::format("GPU {}: out of memory: {} bytes were asked for, and {} are free; gpuctx's pool has "
                  "{} in buffers, and holds {} more in the gaps between them",
                  device.id(), bytes, device.memory().freeBytes, pool.usedBytes, pool.keptBytes),
      device.id());
}

}  // namespace

std::size_t roomOn(Device& device) {
  const std::size_t bytes = allocatableBytes(device.memory().freeBytes) + poolUsage(device).keptBytes;
  return bytes / 10 * 9 / DeviceState::of(device).gpu.devices.size();
}

DeviceMemory::DeviceMemory(Device& device, Lease* lease, Index count, std::size_t elementBytes)
    : DeviceMemory() {  // so that the destructor runs if the rest throws
  const std::size_t bytes = bytesOf(count, elementBytes, "elements");
  held_.device = &device;
  if (bytes == 0) return;
  const ThreadState maker = thisThread;
  const DeviceGuard guard(device);
  DeviceState& state = DeviceState::of(device);
  Queue queue = Queue::mainOf(device);  // made even for a lease, since the buffer ends there
  if (lease) queue.stream = lease->stream();
  const CaptureId capture = isCapturing(queue.stream) ? captureOf(queue) : 0;
  if (!capture) state.deferredFrees.prepareAllocation(queue, mostKeptBytes(state.gpu) / 4);
  held_ = {&device,
           static_cast<std::byte*>(allocate(device, queue, bytes)),
           bytes,
           state.contextId,
           maker.inBody ? &thisThread : nullptr,
           maker.deviceEpoch,
           capture};
  Threshold::of(state.gpu).follow(state.gpu, static_cast<Index>(bytes));
  // See Note [Default streams].
  if (const Queue legacy{queue.context, cudaStreamLegacy};
      device.isSlice() && !maker.inBody && !capture && !isCaptured(legacy))
    order(queue, legacy);
  orderBeforePerThreadStream(device, queue.stream);
}

DeviceMemory::DeviceMemory(DeviceMemory&& other) noexcept : held_(std::exchange(other.held_, {})) {}

DeviceMemory& DeviceMemory::operator=(DeviceMemory&& other) noexcept {
  DeviceMemory ending(std::move(other));
  std::swap(held_, ending.held_);
  return *this;
}

DeviceMemory::~DeviceMemory() {
  if (!held_.data || !cudaIsAvailable()) return;
  DeviceState& state = DeviceState::of(*held_.device);
  if (!state.gpu.isLive(held_.contextId)) return;
  const ContextScope scope(state.gpu.context);
  const bool isPrivate =
      thisThread.inBody && held_.thread == &thisThread && held_.deviceEpoch == thisThread.deviceEpoch;
  const PendingFree buffer{held_.data, held_.bytes, isPrivate, held_.capture};
  bool freed = false;
  ignoringErrors([&] {
    Threshold::of(state.gpu).follow(state.gpu, -static_cast<Index>(held_.bytes));
    if (!state.isReady() || !state.gpu.hasPools()) return;  // one that was released stays so
    state.deferredFrees.add(buffer);
    freed = true;
  });
  if (freed) return;
  ignoringErrors([&] {
    freeNow(state.gpu, {&buffer, 1});
    state.gpu.trimPool();
  });
}

std::byte* DeviceMemory::data() const {
  if (!held_.data) return nullptr;
  requireNotForked();
  if (!DeviceState::of(*held_.device).gpu.isLive(held_.contextId))
    throwInvalid("this buffer ended when other code reset GPU {}", held_.device->id());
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
  const auto read = [&](cudaMemPoolAttr attribute) {
    std::uint64_t bytes = 0;
    const detail::OutsideCapture outside;
    if (gpu.hasPools())
      check(cudaMemPoolGetAttribute(gpu.pool(), attribute, &bytes), "asking about the memory pool");
    return bytes;
  };
  std::size_t used = read(cudaMemPoolAttrUsedMemCurrent);
  for (Device* slice : gpu.devices)
    used -= std::min(used, detail::DeviceState::of(*slice).deferredFrees.pendingBytes());
  PoolUsage usage{used, std::max(used, read(cudaMemPoolAttrReservedMemCurrent)) - used,
                  detail::Relay::bytesHeld(gpu)};
  for (Device* slice : gpu.devices) usage.stagingBytes += detail::Staging::bytesHeld(*slice);
  return usage;
}

void trimPool(Device& device) {
  detail::requireNotForked();
  detail::DeviceState::of(device).gpu.trimPool();
}

}  // namespace gpuctx
