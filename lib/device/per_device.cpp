#include <gpuctx/per_device.hpp>

#include <algorithm>
#include <set>
#include <utility>

#include "core/reject.hpp"
#include "device/device_state.hpp"
#include "device/process.hpp"

namespace gpuctx::detail {

/// The objects are kept by their devices, under this state's address.
struct ObjectPerDevice::State {
  Make make;
  Destroy destroy;
  std::mutex mutex = {};
  std::set<DeviceState*> devices = {};

  void* find(DeviceState& device) const {
    const auto found = std::ranges::find_if(device.objects, [&](const DeviceState::Object& object) {
      return object.key == this && device.gpu.isLive(object.contextId);
    });
    return found == device.objects.end() ? nullptr : found->object;
  }
};

ObjectPerDevice::ObjectPerDevice(Make make, Destroy destroy) : state_(new State{std::move(make), destroy}) {}
ObjectPerDevice::ObjectPerDevice(ObjectPerDevice&&) noexcept = default;
ObjectPerDevice::~ObjectPerDevice() { clear(); }

ObjectPerDevice& ObjectPerDevice::operator=(ObjectPerDevice&& other) noexcept {
  ObjectPerDevice ending(std::move(other));
  state_.swap(ending.state_);
  return *this;
}

void* ObjectPerDevice::get(Device& device) const {
  requireNotForked();
  if (!state_) reject("this PerDevice was moved from");
  DeviceState& holder = DeviceState::of(device);
  const std::lock_guard lock(holder.objectsMutex);
  if (void* object = state_->find(holder)) return object;

  const DeviceGuard guard(device);
  holder.destroyObjects(state_.get());  // one that a reset left behind
  {
    const std::lock_guard devicesLock(state_->mutex);
    state_->devices.insert(&holder);
  }
  std::unique_ptr<void, Destroy> object(state_->make(device), state_->destroy);
  holder.objects.push_back({state_.get(), object.get(), state_->destroy, holder.contextId});
  return object.release();
}

bool ObjectPerDevice::has(const Device& device) const {
  requireNotForked();
  DeviceState& holder = DeviceState::of(device);
  const std::lock_guard lock(holder.objectsMutex);
  return state_ && state_->find(holder);
}

void ObjectPerDevice::clear() noexcept {
  if (!state_ || !cudaIsAvailable()) return;
  std::unique_lock lock(state_->mutex);
  const auto devices = std::exchange(state_->devices, {});
  lock.unlock();
  for (DeviceState* device : devices) device->destroyObjects(state_.get());
}

}  // namespace gpuctx::detail
