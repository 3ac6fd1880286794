#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <typeinfo>
#include <unordered_map>

#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

/// The objects that one device owns until it is released: users' PerDevice objects, and what the library
/// creates on demand, such as side streams. After a reset an object is dropped without its destructor, since
/// its handles and pointers may belong to someone else by then. Thread-safe.
class ObjectTable {
 public:
  using Object = std::unique_ptr<void, void (*)(void*)>;

  ObjectTable(Device& device, const PhysicalGpu& gpu) : device_(device), gpu_(gpu) {}

  /// The device's object of this type, constructed as `T(device)` on first use.
  template <class T>
  T& get() {
    if (T* object = find<T>()) [[likely]]
      return *object;
    const DeviceGuard guard(device_);
    const auto destroy = [](void* object) { delete static_cast<T*>(object); };
    return *static_cast<T*>(insert(&typeid(T), {new T(device_), destroy}));
  }

  template <class T>
  T* find() const {
    return static_cast<T*>(find(&typeid(T)));
  }

  /// Null if there is none.
  void* find(const void* key) const;
  /// Returns the object that has the key afterwards. If another thread was first, the given one is destroyed.
  void* insert(const void* key, Object object);

  /// Destroys these devices' objects with this key, or all for a null key, in reverse order of creation.
  static void destroy(std::span<Device* const> devices, const void* key) noexcept;

 private:
  struct Entry {
    void* object = nullptr;
    void (*destroy)(void*) = nullptr;
    ContextId contextId = 0;
    std::uint64_t serial = 0;  ///< grows with each object that is created, on any device
  };

  /// The serial of the object with this key, or of the newest for a null key; 0 if there is none.
  std::uint64_t newestSerial(const void* key) const;
  void destroy(std::uint64_t serial);

  Device& device_;
  const PhysicalGpu& gpu_;
  /// No user code runs while it is locked.
  mutable std::mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
  std::map<std::uint64_t, const void*> keysBySerial_;
};

}  // namespace gpuctx::detail
