#include "device/body_streams.hpp"

#include <algorithm>

#include "cuda/stream_ref.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

namespace {

/// A lease that is not being captured becomes a branch of the main stream's capture, if `mayFork`.
void startAfterMain(const StreamHandles& lease, bool mayFork) {
  const Queue main = Queue::mainOf(lease.device);
  const Queue leased{main.context, lease.stream};
  mayFork && !isCaptured(leased) ? order(main, leased) : orderIfAlike(main, leased);
}

}  // namespace

BodyStreams::BodyStreams(Device& device) : device_(device) {
  orderBeforePerThreadStream(device);
  DeviceState& state = DeviceState::of(device);
  std::unique_lock lock(state.mutex);
  std::ranges::copy_if(state.leases, std::back_inserter(leases_), &StreamHandles::isKeptByBodies);
  lock.unlock();
  for (const auto& lease : leases_) startAfterMain(*lease, true);
  lock.lock();
  thisThread.body = state.body = this;
}

BodyStreams::~BodyStreams() {
  if (thisThread.body == this) ignoringErrors([&] { join(); });
}

void BodyStreams::add(const std::shared_ptr<StreamHandles>& lease, bool isJustTaken) {
  const BodyStreams* own = thisThread.body;
  {
    const DeviceState& state = DeviceState::of(own ? own->device_ : lease->device);
    const std::lock_guard lock(state.mutex);
    if (!state.body) return;
    if (own && &own->device_ == &lease->device) lease->isKeptByBodies = true;
    const bool isKnown = std::ranges::contains(state.body->leases_, lease);
    if (isKnown && !isJustTaken) return;
    if (!isKnown) state.body->leases_.push_back(lease);
  }
  // Another thread may have nothing to do with the body's capture.
  startAfterMain(*lease, own != nullptr);
}

void BodyStreams::join() {
  {
    DeviceState& state = DeviceState::of(device_);
    const std::lock_guard lock(state.mutex);
    thisThread.body = state.body = nullptr;
  }
  for (const auto& lease : leases_) {
    const PhysicalGpu& gpu = DeviceState::of(lease->device).gpu;
    if (gpu.isLive(lease->contextId)) orderIfAlike({gpu.context, lease->stream}, Queue::mainOf(device_));
  }
  orderAfterPerThreadStream(device_);
}

}  // namespace gpuctx::detail
