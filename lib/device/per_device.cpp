#include <gpuctx/per_device.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/errors.hpp"
#include "cuda/status.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

namespace {

std::atomic<std::uint64_t> lastSerial = 0;

/// Removes the newest of these devices' objects with this key, or of all for none.
std::pair<Device*, DeviceState::Object> takeNewest(std::span<Device* const> devices, const void* key) {
  std::pair<Device*, DeviceState::Object> newest{};
  for (Device* device : devices) {
    DeviceState& holder = DeviceState::of(*device);
    const std::lock_guard lock(holder.objectsMutex);
    if (holder.objects.empty()) continue;
    const auto found = holder.objects.find(key ? key : holder.keysBySerial.rbegin()->second);
    if (found != holder.objects.end() && found->second.serial > newest.second.serial)
      newest = {device, found->second};
  }
  if (!newest.first) return newest;
  DeviceState& holder = DeviceState::of(*newest.first);
  std::unique_lock lock(holder.objectsMutex);
  if (const auto entry = holder.keysBySerial.extract(newest.second.serial)) {
    holder.objects.erase(entry.mapped());
    return newest;
  }
  lock.unlock();
  return takeNewest(devices, key);  // another thread took it
}

}  // namespace

void destroyObjects(std::span<Device* const> devices, const void* key) noexcept {
  // A destructor may add or remove objects, so each is looked for afresh.
  while (cudaIsAvailable()) {
    const auto [device, ending] = takeNewest(devices, key);
    if (!device) return;
    const PhysicalGpu& gpu = DeviceState::of(*device).gpu;
    if (!gpu.isLive(ending.contextId)) continue;  // after a reset its pointers may belong to someone else
    const ContextScope scope(gpu.context);
    Device* const previous = std::exchange(thisThread.device, device);
    ending.destroy(ending.object);
    thisThread.device = previous;
  }
}

/// The objects are kept by their devices, under this state's address.
struct ObjectPerDevice::State {
  Make make;
  Destroy destroy;
  std::mutex mutex = {};
  /// Held while a device's object is made. A maker may use other objects, on any device.
  std::map<Device*, std::mutex> making = {};
  /// The devices that were asked for. A list never changes, so `clear` can use it with no lock or allocation.
  std::shared_ptr<const std::vector<Device*>> devices = std::make_shared<std::vector<Device*>>();

  void* find(const Device& device) const {
    DeviceState& holder = DeviceState::of(device);
    const std::lock_guard lock(holder.objectsMutex);
    const auto found = holder.objects.find(this);
    return found != holder.objects.end() && holder.gpu.isLive(found->second.contextId) ? found->second.object
                                                                                       : nullptr;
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
  if (!state_) throwInvalid("this PerDevice was moved from");
  if (void* object = state_->find(device)) [[likely]]
    return object;
  std::unique_lock lock(state_->mutex);
  if (!state_->making.contains(&device)) {
    auto longer = std::make_shared<std::vector<Device*>>(*state_->devices);
    longer->push_back(&device);
    state_->devices = std::move(longer);
  }
  std::mutex& making = state_->making[&device];
  lock.unlock();
  const std::lock_guard once(making);
  if (void* object = state_->find(device)) return object;

  const DeviceGuard guard(device);
  destroyObjects(std::array{&device}, state_.get());  // one that a reset left behind
  std::unique_ptr<void, Destroy> object(state_->make(device), state_->destroy);
  DeviceState& holder = DeviceState::of(device);
  const std::lock_guard objectsLock(holder.objectsMutex);
  const std::uint64_t serial = ++lastSerial;
  // If an allocation fails, neither map has changed.
  std::map<std::uint64_t, const void*> key{{serial, state_.get()}};
  holder.objects[state_.get()] = {object.get(), state_->destroy, holder.contextId, serial};
  holder.keysBySerial.merge(key);
  return object.release();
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
  destroyObjects(*devices, state_.get());
}

}  // namespace gpuctx::detail
