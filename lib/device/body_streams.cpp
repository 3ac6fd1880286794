#include "device/body_streams.hpp"

#include <gpuctx/detail/per_thread_order.hpp>

#include <algorithm>

#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

BodyStreams::BodyStreams(Device& device) : device_(device) {
  orderBeforePerThreadStream(device);
  DeviceState& state = DeviceState::of(device);
  std::unique_lock lock(state.mutex);
  std::ranges::copy_if(state.leases, std::back_inserter(leases_), &StreamHandles::isUsedByBodies);
  lock.unlock();
  for (const auto& lease : leases_) lease->stream.waitOrJoinCapture(StreamRef::mainOf(device));
  lock.lock();
  thisThread.body = state.body = this;
}

BodyStreams::~BodyStreams() {
  if (thisThread.body == this) ignoringErrors([&] { join(); });
}

void BodyStreams::add(const std::shared_ptr<StreamHandles>& lease, bool isNew) {
  const BodyStreams* own = thisThread.body;
  const DeviceState& state = DeviceState::of(own ? own->device_ : lease->device);
  if (!state.body) return;
  {
    const std::lock_guard lock(state.mutex);
    BodyStreams* body = state.body;
    if (!body) return;
    if (own && &own->device_ == &lease->device) lease->isUsedByBodies = true;
    const bool isKnown = std::ranges::contains(body->leases_, lease);
    if (isKnown && !isNew) return;
    if (!isKnown) body->leases_.push_back(lease);
  }
  // Another thread may have nothing to do with the body's capture, so its lease does not join that.
  const StreamRef main = StreamRef::mainOf(lease->device);
  own ? lease->stream.waitOrJoinCapture(main) : lease->stream.waitIfSameCapture(main);
}

void BodyStreams::join() {
  {
    DeviceState& state = DeviceState::of(device_);
    const std::lock_guard lock(state.mutex);
    thisThread.body = state.body = nullptr;
  }
  for (const auto& lease : leases_) {
    if (lease->isLive()) StreamRef::mainOf(device_).waitIfSameCapture(lease->stream);
  }
  orderAfterPerThreadStream(device_);
}

}  // namespace gpuctx::detail
