// Device memory, from a stream-ordered pool per GPU.

#include "data/pool.hpp"

#include <gpuctx/buffer.hpp>

#include <algorithm>
#include <utility>

#include "context/context_state.hpp"
#include "core/bytes.hpp"
#include "data/location.hpp"
#include "data/relay.hpp"
#include "device/device_state.hpp"
#include "device/peers.hpp"
#include "device/process.hpp"

// Note [The end of a buffer]
// A buffer is freed on its device's main stream, so that the next one can reuse it at once. But a lease, a slice
// or a peer may still be reading it, and making the main stream wait for those would tie a fast device to a slow
// one. So if any of them is busy, it is freed on a side stream that waits for them all. A buffer that began and
// ended in one call of a body was seen by no other device.

namespace gpuctx::detail {
namespace {

std::size_t mostKeptBytes(const Gpu& gpu) { return gpu.properties.totalGlobalMem / 8; }

/// CUDA's threshold counts the memory in use too, so it has to follow that.
class Threshold {
 public:
  static Threshold& of(const Gpu& gpu) {
    static auto& all = *new std::vector<Threshold>(ContextState::instance().inventory().devices.size());
    return all[gpu.ordinal];
  }

  void follow(Gpu& gpu, Index change) {
    const auto kept = static_cast<Index>(mostKeptBytes(gpu));
    const std::lock_guard lock(mutex_);
    used_ += change;
    if (value_ - used_ >= kept / 2 && value_ - used_ <= kept) return;
    Index wanted = used_ + kept * 3 / 4;
    const cudaError_t status = cudaMemPoolSetAttribute(gpu.pool(), cudaMemPoolAttrReleaseThreshold, &wanted);
    forget(status);
    if (status == cudaSuccess) value_ = wanted;
  }

 private:
  std::mutex mutex_;
  Index used_ = 0;
  Index value_ = 0;
};

void trim(Gpu& gpu) { check(cudaMemPoolTrimTo(gpu.pool(), 0), "trimming the memory pool"); }

/// The side stream of Note [The end of a buffer]. Its own end gives back what the pool keeps.
struct Reaper {
  explicit Reaper(Device& owner) : device(owner), stream(owner) {}
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  ~Reaper() {
    ignoringErrors([&] {
      device.synchronize();
      waitFor(stream.queue());
      trim(DeviceState::of(device).gpu);
    });
  }

  Device& device;
  const SideStream stream;
  std::atomic<std::size_t> freedBytes = 0;  ///< since an allocation last followed the stream
  std::atomic<bool> followsUserStreams = false;
};

const PerDevice<Reaper>& reapers() {
  static const auto& all = *new PerDevice<Reaper>;
  return all;
}

/// Lets this thread ask about streams while another captures a graph.
class RelaxedCapture {
 public:
  RelaxedCapture() { swap(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { swap(); }

 private:
  void swap() { forget(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Makes the reaper follow each busy stream, but for the owner's main one, that may be using the owner's memory.
/// False if there was none.
bool followReaders(Reaper& reaper, bool ownOnly) {
  DeviceState& owner = DeviceState::of(reaper.device);
  bool found = false;
  const auto follow = [&](Queue queue) {
    const ContextScope scope(queue.context);
    const RelaxedCapture relaxed;
    if (isCapturing(queue.stream) || cudaStreamQuery(queue.stream) == cudaSuccess) return;
    order(queue, reaper.stream.queue());
    found = true;
  };
  const auto followDevice = [&](Device& device) {
    DeviceState& state = DeviceState::of(device);
    if (!state.gpu.isLive(state.contextId)) return;
    if (&state.gpu == &owner.gpu && (&state == &owner || reapers().has(device))) {
      if (const Reaper& its = &state == &owner ? reaper : reapers()[device]; its.followsUserStreams)
        follow(its.stream.queue());
    }
    const std::lock_guard lock(state.mutex);
    if (state.main && &state != &owner) follow({state.gpu.context, state.main->stream});
    for (const auto& lease : state.leases) follow({state.gpu.context, lease->stream});
  };
  if (ownOnly) return followDevice(reaper.device), found;
  for (Device* device : owner.gpu.devices) followDevice(*device);
  if (reaper.device.isSlice()) follow({owner.gpu.context, cudaStreamLegacy});
  for (const Gpu* peer : peersThatReach(owner.gpu)) {
    for (Device* device : peer->devices) followDevice(*device);
    follow({peer->context, cudaStreamLegacy});
  }
  return found;
}

void freeInOrder(Device& device, void* memory, std::size_t bytes, bool ownOnly) {
  Reaper& reaper = reapers()[device];
  Queue queue = Queue::mainOf(device);
  if (followReaders(reaper, ownOnly) && !isCapturing(queue.stream)) {
    order(queue, reaper.stream.queue());
    queue = reaper.stream.queue();
    reaper.freedBytes += bytes;
  }
  check(cudaFreeAsync(memory, queue.stream), "freeing a buffer");
}

void freeNow(Gpu& gpu, void* memory) {
  for (Gpu* peer : peersThatReach(gpu)) peer->synchronize();
  gpu.synchronize();
  check(cudaFree(memory), "freeing a buffer");
  trim(gpu);
}

/// With the device current.
void* allocate(Device& device, Queue queue, std::size_t bytes) {
  Gpu& gpu = DeviceState::of(device).gpu;
  // Without this, a host that runs ahead of the GPUs would take fresh memory for each buffer.
  if (Reaper& reaper = reapers()[device]; reaper.freedBytes > mostKeptBytes(gpu) / 4 && !isCapturing(queue.stream)) {
    reaper.freedBytes = 0;
    order(reaper.stream.queue(), queue);
  }
  void* memory = nullptr;
  const auto attempt = [&] {
    const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, gpu.pool(), queue.stream);
    forget(status);
    if (status != cudaErrorMemoryAllocation) check(status, "allocating a buffer");
    return status == cudaSuccess;
  };
  if (bytes <= gpu.properties.totalGlobalMem) {
    if (attempt()) return memory;
    trimPool(device);
    if (attempt()) return memory;
    trim(gpu);  // what the attempt itself took
  }
  throw Error(fmt::format("GPU {}: out of memory: {} bytes were asked for, and {} are free", device.id(), bytes,
                          device.memory().freeBytes),
              cudaErrorMemoryAllocation, device.id());
}

}  // namespace

void protectBuffers(Gpu& gpu, Queue queue) {
  const auto holder = std::ranges::find_if(gpu.devices, [](Device* device) { return reapers().has(*device); });
  if (holder == gpu.devices.end() || isCaptured(queue)) return;
  Reaper& reaper = reapers()[**holder];
  reaper.followsUserStreams = true;
  order(queue, reaper.stream.queue());
}

DeviceMemory::DeviceMemory(Device& device, Lease* lease, Index count, std::size_t elementBytes)
    : DeviceMemory() {  // so that the destructor runs if the rest throws
  const std::size_t bytes = bytesOf(count, elementBytes, "elements");
  held_.device = &device;
  if (bytes == 0) return;
  const DeviceGuard guard(device);
  DeviceState& state = DeviceState::of(device);
  const Queue queue{state.gpu.context, lease ? lease->stream() : device.stream()};
  held_ = {&device, static_cast<std::byte*>(allocate(device, queue, bytes)), bytes, state.contextId,
           thisThread.inBody ? &thisThread : nullptr, thisThread.bodies};
  Threshold::of(state.gpu).follow(state.gpu, static_cast<Index>(bytes));
  // See Note [Slices and the default stream].
  if (device.isSlice() && !thisThread.inBody && !isCapturing(queue.stream))
    order(queue, {queue.context, cudaStreamLegacy});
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
  const bool ownOnly = thisThread.inBody && held_.thread == &thisThread && held_.body == thisThread.bodies;
  bool freed = false;
  ignoringErrors([&] {
    Threshold::of(state.gpu).follow(state.gpu, -static_cast<Index>(held_.bytes));
    if (!state.isReady()) return;  // it was released, and stays so
    freeInOrder(state.device, held_.data, held_.bytes, ownOnly);
    freed = true;
  });
  if (!freed) ignoringErrors([&] { freeNow(state.gpu, held_.data); });
}

std::byte* DeviceMemory::data() const {
  if (!held_.data) return nullptr;
  requireNotForked();
  if (!DeviceState::of(*held_.device).gpu.isLive(held_.contextId))
    reject("this buffer ended when other code reset GPU {}", held_.device->id());
  return held_.data;
}

Device& DeviceMemory::device() const {
  if (!held_.device) reject("this buffer has no device: it was moved from, or made without one");
  return *held_.device;
}

void requireSize(std::size_t given, std::size_t expected, const char* call) {
  if (given != expected) reject("{} was given {} elements, but needs {}", call, given, expected);
}

}  // namespace gpuctx::detail

namespace gpuctx {

PoolUsage poolUsage(Device& device) {
  const DeviceGuard guard(device);
  detail::Gpu& gpu = detail::DeviceState::of(device).gpu;
  const auto read = [&](cudaMemPoolAttr attribute) {
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(gpu.pool(), attribute, &bytes), "asking about the memory pool");
    return bytes;
  };
  const std::size_t used = read(cudaMemPoolAttrUsedMemCurrent);
  PoolUsage usage{used, std::max(used, read(cudaMemPoolAttrReservedMemCurrent)) - used, detail::Relay::bytesHeld(gpu)};
  for (Device* slice : gpu.devices) usage.stagingBytes += detail::Staging::bytesHeld(*slice);
  return usage;
}

void trimPool(Device& device) {
  detail::requireNotForked();
  detail::Gpu& gpu = detail::DeviceState::of(device).gpu;
  if (!gpu.isRunning()) return;
  const DeviceGuard guard(device);
  gpu.synchronize();
  detail::trim(gpu);
}

}  // namespace gpuctx
