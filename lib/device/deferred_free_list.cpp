#include "device/deferred_free_list.hpp"

#include <algorithm>
#include <utility>

#include "cuda/side_stream.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// A batch is full with this many buffers, or with this part of its GPU's memory.
constexpr std::size_t batchCount = 64;
constexpr std::size_t memoryPerBatch = 64;

const PerDevice<SideStream>& sideStreams() {
  static const auto& all = *new PerDevice<SideStream>;
  return all;
}

}  // namespace

void freeNow(PhysicalGpu& gpu, std::span<const PendingFree> buffers) {
  for (PhysicalGpu* reader = PhysicalGpu::lastStarted(); reader; reader = reader->startedBefore)
    reader->synchronize();
  for (const PendingFree& buffer : buffers)
    ignoringErrors([&] { gpu.free(buffer.memory, cudaStreamLegacy); });
}

bool DeferredFreeList::isFull() const {
  const PhysicalGpu& gpu = DeviceState::of(device_).gpu;
  return pendingCount_ >= batchCount ||
         pendingBytes_ >= gpu.properties.totalGlobalMem / memoryPerBatch / gpu.devices.size();
}

Queue DeferredFreeList::sideStream() const { return sideStreams()[device_].queue(); }

/// Visits streams that together come after all work that may be using the device's memory, but for its main
/// stream's.
void DeferredFreeList::forEachReader(bool isPrivate, const std::function<void(Queue)>& visit) const {
  const auto visitStreamsOf = [&](const PhysicalGpu& gpu) {
    visit({gpu.context, cudaStreamLegacy});
    for (Device* device : gpu.devices) {
      if (!device->isSlice() || (isPrivate && device != &device_)) continue;
      const DeviceState& state = DeviceState::of(*device);
      const std::lock_guard lock(state.mutex);
      if (!gpu.isLive(state.contextId)) continue;
      if (state.main && device != &device_) visit({gpu.context, state.main->stream});
      for (const auto& lease : state.leases) visit({gpu.context, lease->stream});
    }
  };
  const PhysicalGpu& own = DeviceState::of(device_).gpu;
  visitStreamsOf(own);
  for (Device* device : own.devices) {
    const DeferredFreeList& list = DeviceState::of(*device).deferredFrees;
    if (list.followsUserStreams_ && sideStreams().has(*device)) visit(list.sideStream());
  }
  if (isPrivate) return;
  // CUDA's copies between GPUs need no link, so any of them may be reading.
  for (const PhysicalGpu* other = PhysicalGpu::lastStarted(); other; other = other->startedBefore) {
    if (other != &own && other->isRunning()) visitStreamsOf(*other);
  }
}

bool DeferredFreeList::freeInGraph(const PendingFree& buffer) const {
  const DeviceState& state = DeviceState::of(device_);
  std::vector<Queue> branches{Queue::mainOf(device_)};
  {
    const std::lock_guard lock(state.mutex);
    for (const auto& lease : state.leases) branches.push_back({state.gpu.context, lease->stream});
  }
  if (usesPerThreadStreams()) branches.push_back({state.gpu.context, cudaStreamPerThread});
  std::erase_if(branches, [&](Queue branch) { return captureOf(branch) != buffer.capture; });
  if (branches.empty()) return false;
  for (const Queue branch : branches) order(branch, branches.front());
  state.gpu.free(buffer.memory, branches.front().stream);
  return true;
}

void DeferredFreeList::add(const PendingFree& buffer) {
  if (buffer.capture && freeInGraph(buffer)) return;
  {
    const std::lock_guard lock(mutex_);
    pending_.push_back(buffer);
    ++pendingCount_;
    pendingBytes_ += buffer.bytes;
  }
  if (buffer.capture || isFull()) ignoringErrors([&] { flush(); });
}

void DeferredFreeList::flush() {
  const DeviceState& state = DeviceState::of(device_);
  if (pendingCount_ == 0 || !state.isReady()) return;
  const Queue main = Queue::mainOf(device_);
  const Queue side = sideStream();
  const ContextScope scope(main.context);
  const std::lock_guard lock(mutex_);
  const bool isPrivate = std::ranges::all_of(pending_, &PendingFree::isPrivate);
  // The pool learns of a free on a slice's stream only when that very stream is waited for, as after a body.
  bool onSideStream = device_.isSlice() && !isPrivate;
  bool isPostponed = isCaptured(main);
  forEachReader(isPrivate, [&](Queue reader) {
    isPostponed = isPostponed || isCaptured(reader);
    if (isPostponed || !isBusy(reader)) return;
    // A barrier holds up a blocking main stream in any case.
    const bool isBarrier = !device_.isSlice() && reader == Queue{main.context, cudaStreamLegacy};
    order(reader, isBarrier ? main : side);
    onSideStream = onSideStream || !isBarrier;
  });
  if (isPostponed) return;
  if (onSideStream) {
    order(main, side);
    sideStreamBytes_ += pendingBytes_;
  }
  while (!pending_.empty()) {
    const PendingFree buffer = pending_.back();
    pending_.pop_back();
    --pendingCount_;
    pendingBytes_ -= buffer.bytes;
    state.gpu.free(buffer.memory, (onSideStream ? side : main).stream);
  }
}

void DeferredFreeList::prepareAllocation(Queue queue, std::size_t mostBytes) {
  hasAllocated_ = true;
  if (isFull()) flush();  // a capture has postponed it
  if (sideStreamBytes_ <= mostBytes) return;
  sideStreamBytes_ = 0;
  if (!device_.isSlice()) return order(sideStream(), queue);
  // The pool does not follow events between slices' streams.
  const OutsideCapture outside;
  waitFor(sideStream());
}

void DeferredFreeList::release() noexcept {
  PhysicalGpu& gpu = DeviceState::of(device_).gpu;
  if (!gpu.isRunning() || (!hasAllocated_.exchange(false) && pendingCount_ == 0)) return;
  const ContextScope scope(gpu.context);
  ignoringErrors([&] {
    const std::lock_guard lock(mutex_);
    if (!pending_.empty()) freeNow(gpu, pending_);
    pending_.clear();
    pendingCount_ = pendingBytes_ = sideStreamBytes_ = 0;
  });
  ignoringErrors([&] { gpu.trimPool(); });
}

void DeferredFreeList::protect(const PhysicalGpu& gpu, Queue queue) {
  const auto holder = std::ranges::find_if(gpu.devices, [](Device* device) {
    return DeviceState::of(*device).deferredFrees.hasAllocated_.load();
  });
  if (holder == gpu.devices.end() || isCaptured(queue)) return;
  DeferredFreeList& list = DeviceState::of(**holder).deferredFrees;
  list.followsUserStreams_ = true;
  order(queue, list.sideStream());
}

}  // namespace gpuctx::detail
