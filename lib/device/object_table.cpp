#include "device/object_table.hpp"

#include <utility>

#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

void* ObjectTable::find(const void* key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  return found != entries_.end() && gpu_.isLive(found->second.contextId) ? found->second.object : nullptr;
}

void* ObjectTable::insert(const void* key, Object object) {
  static constinit std::atomic<std::uint64_t> lastSerial = 0;
  const std::lock_guard lock(mutex_);
  const std::uint64_t serial = ++lastSerial;
  // Both allocations come first, so that a failure of either changes neither map.
  std::map<std::uint64_t, const void*> newKey{{serial, key}};
  Entry& entry = entries_[key];
  if (gpu_.isLive(entry.contextId)) return entry.object;
  keysBySerial_.erase(entry.serial);
  keysBySerial_.merge(newKey);
  entry = {object.release(), object.get_deleter(), DeviceState::of(device_).contextId, serial};
  return entry.object;
}

std::uint64_t ObjectTable::newestSerial(const void* key) const {
  const std::lock_guard lock(mutex_);
  if (!key) return keysBySerial_.empty() ? 0 : keysBySerial_.rbegin()->first;
  const auto found = entries_.find(key);
  return found == entries_.end() ? 0 : found->second.serial;
}

void ObjectTable::destroy(std::uint64_t serial) {
  std::unique_lock lock(mutex_);
  const auto key = keysBySerial_.extract(serial);
  if (!key) return;  // another thread was first
  const Entry entry = entries_.extract(key.mapped()).mapped();
  lock.unlock();
  if (!gpu_.isLive(entry.contextId)) return;
  const ContextScope scope(gpu_.context);
  Device* const previous = std::exchange(thisThread.device, &device_);
  entry.destroy(entry.object);
  ContextScope::restore(gpu_.context);
  thisThread.device = previous;
}

void ObjectTable::destroy(std::span<Device* const> devices, const void* key) noexcept {
  // A destructor may add or remove objects, so the search starts again after each.
  while (cudaIsAvailable()) {
    ObjectTable* owner = nullptr;
    std::uint64_t newest = 0;
    for (Device* device : devices) {
      ObjectTable& table = DeviceState::of(*device).objects;
      if (const std::uint64_t serial = table.newestSerial(key); serial > newest) {
        owner = &table;
        newest = serial;
      }
    }
    if (!owner) return;
    owner->destroy(newest);
  }
}

}  // namespace gpuctx::detail
