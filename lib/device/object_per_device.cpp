#include <gpuctx/per_device.hpp>

#include <map>

#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

/// The objects are in their devices' ObjectTables, with this state's address as the key.
struct ObjectPerDevice::State {
  Make make;
  Destroy destroy;
  std::mutex mutex = {};
  /// Locked while a device's object is created. The user's function may use other objects, on any device.
  std::map<Device*, std::mutex> creating = {};
  /// The devices that were asked for. A list never changes, so `clear` needs no allocation to use it.
  std::shared_ptr<const Devices> devices = std::make_shared<Devices>();

  void* find(const Device& device) const { return DeviceState::of(device).objects.find(this); }
};

ObjectPerDevice::ObjectPerDevice(Make make, Destroy destroy) : state_(new State{std::move(make), destroy}) {}
ObjectPerDevice::ObjectPerDevice(ObjectPerDevice&&) noexcept = default;
ObjectPerDevice::~ObjectPerDevice() { clear(); }

ObjectPerDevice& ObjectPerDevice::operator=(ObjectPerDevice&& other) noexcept {
  ObjectPerDevice old(std::move(other));
  state_.swap(old.state_);
  return *this;
}

void* ObjectPerDevice::get(Device& device) const {
  requireNotForked();
  if (!state_) throwInvalid("this PerDevice was moved from");
  if (void* object = state_->find(device)) [[likely]]
    return object;

  std::unique_lock lock(state_->mutex);
  if (!state_->creating.contains(&device)) {
    auto longer = std::make_shared<Devices>(*state_->devices);
    longer->push_back(&device);
    state_->devices = std::move(longer);
  }
  std::mutex& creating = state_->creating[&device];
  lock.unlock();

  const std::lock_guard once(creating);
  if (void* object = state_->find(device)) return object;
  const DeviceGuard guard(device);
  return DeviceState::of(device).objects.insert(state_.get(), {state_->make(device), state_->destroy});
}

bool ObjectPerDevice::has(const Device& device) const {
  requireNotForked();
  return state_ && state_->find(device);
}

void ObjectPerDevice::clear() noexcept {
  if (!state_ || !cudaIsAvailable()) return;
  std::unique_lock lock(state_->mutex);
  const auto devices = state_->devices;
  lock.unlock();
  for (Device* device : *devices) {
    if (state_->find(*device)) ignoringErrors([&] { device->synchronize(); });
  }
  ObjectTable::destroy(*devices, state_.get());
}

}  // namespace gpuctx::detail
