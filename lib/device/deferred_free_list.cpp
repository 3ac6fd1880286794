#include "device/deferred_free_list.hpp"

#include <algorithm>

#include "cuda/side_stream.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

struct FreeStream : SideStream {
  using SideStream::SideStream;
};

}  // namespace

void DeferredFreeList::freeNow(PhysicalGpu& gpu, std::span<const PendingFree> buffers) {
  for (const auto& reader : gpu.node.gpus) {
    if (reader->context) reader->synchronize();
  }
  for (const PendingFree& buffer : buffers)
    ignoringErrors([&] { gpu.memoryPool.free(buffer.memory, cudaStreamLegacy); });
}

bool DeferredFreeList::isFull() const {
  const PhysicalGpu& gpu = DeviceState::of(device_).gpu;
  return pendingCount_ >= tuning::freeBatchCount || pendingBytes_ >= gpu.properties.totalGlobalMem /
                                                                         tuning::freeBatchesPerGpuMemory /
                                                                         gpu.devices.size();
}

StreamRef DeferredFreeList::sideStream() const { return DeviceState::of(device_).objects.get<FreeStream>(); }

/// Visits streams that together cover all work that may be using the device's memory, except its main stream.
void DeferredFreeList::forEachReader(bool isPrivate, const std::function<void(StreamRef)>& visit) const {
  const auto visitStreamsOf = [&](const PhysicalGpu& gpu) {
    visit({gpu.context, cudaStreamLegacy});
    for (Device* device : gpu.devices) {
      if (!device->isSlice() || (isPrivate && device != &device_)) continue;
      const DeviceState& state = DeviceState::of(*device);
      const std::lock_guard lock(state.mutex);
      if (!gpu.isLive(state.contextId)) continue;
      if (state.main && device != &device_) visit(state.main->stream);
      for (const auto& lease : state.leases) visit(lease->stream);
    }
  };
  const PhysicalGpu& own = DeviceState::of(device_).gpu;
  visitStreamsOf(own);
  for (Device* device : own.devices) {
    const DeviceState& state = DeviceState::of(*device);
    if (!state.deferredFrees.waitsForUserStreams_) continue;
    if (const StreamRef* side = state.objects.find<FreeStream>()) visit(*side);
  }
  if (isPrivate) return;
  // cudaMemcpy between GPUs needs no peer access, so any GPU may be reading.
  for (const auto& other : own.node.gpus) {
    if (other.get() != &own && other->contextId() != 0) visitStreamsOf(*other);
  }
}

bool DeferredFreeList::freeInGraph(const PendingFree& buffer) const {
  const DeviceState& state = DeviceState::of(device_);
  std::vector branches{StreamRef::mainOf(device_)};
  {
    const std::lock_guard lock(state.mutex);
    for (const auto& lease : state.leases) branches.push_back(lease->stream);
  }
  if (usesPerThreadStreams()) branches.push_back(branches.front().perThread());
  std::erase_if(branches, [&](StreamRef branch) { return branch.captureId() != buffer.capture; });
  if (branches.empty()) return false;
  for (const StreamRef branch : branches) branches.front().wait(branch);
  state.gpu.memoryPool.free(buffer.memory, branches.front().handle);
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
  const StreamRef main = StreamRef::mainOf(device_);
  const StreamRef side = sideStream();
  const ContextScope scope(main.context);
  const std::lock_guard lock(mutex_);
  const bool isPrivate = std::ranges::all_of(pending_, &PendingFree::isPrivate);
  // The pool learns of a free on a slice's stream only when that very stream is synchronized, as it is after
  // a body.
  bool onSideStream = device_.isSlice() && !isPrivate;
  bool isPostponed = main.isCapturing();
  forEachReader(isPrivate, [&](StreamRef reader) {
    isPostponed = isPostponed || reader.isCapturing();
    if (isPostponed || !reader.isBusy()) return;
    // A barrier on the legacy stream delays a blocking main stream in any case.
    const bool isBarrier = !device_.isSlice() && reader == main.legacy();
    (isBarrier ? main : side).wait(reader);
    onSideStream = onSideStream || !isBarrier;
  });
  if (isPostponed) return;
  if (onSideStream) {
    side.wait(main);
    sideStreamBytes_ += pendingBytes_;
  }
  while (!pending_.empty()) {
    const PendingFree buffer = pending_.back();
    pending_.pop_back();
    --pendingCount_;
    pendingBytes_ -= buffer.bytes;
    state.gpu.memoryPool.free(buffer.memory, (onSideStream ? side : main).handle);
  }
}

void DeferredFreeList::prepareAllocation(StreamRef stream) {
  hasAllocated_ = true;
  if (isFull()) flush();  // a capture has postponed it
  if (sideStreamBytes_ <= DeviceState::of(device_).gpu.memoryPool.maxCachedBytes() / 4) return;
  sideStreamBytes_ = 0;
  if (!device_.isSlice()) return stream.wait(sideStream());
  // The pool does not track events between slices' streams.
  const RelaxedCaptureScope relaxed;
  sideStream().synchronize();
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
  ignoringErrors([&] { gpu.memoryPool.trim(); });
}

void DeferredFreeList::addReader(const PhysicalGpu& gpu, StreamRef stream) {
  const auto owner = std::ranges::find_if(gpu.devices, [](Device* device) {
    return DeviceState::of(*device).deferredFrees.hasAllocated_.load();
  });
  if (owner == gpu.devices.end() || stream.isCapturing()) return;
  DeferredFreeList& list = DeviceState::of(**owner).deferredFrees;
  list.waitsForUserStreams_ = true;
  list.sideStream().wait(stream);
}

}  // namespace gpuctx::detail
