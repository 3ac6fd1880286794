#pragma once

#include <gpuctx/detail/object_per_device.hpp>
#include <gpuctx/device.hpp>

#include <type_traits>
#include <utility>

namespace gpuctx {

/// One object of your own per device, such as a cuFFT plan, a cuSOLVER handle or a scratch buffer.
///
/// Each object is constructed on first use, with its device current. It is destroyed, again with its device
/// current and after the device's work has finished, by `clear()`, by the PerDevice's destructor, or by
/// `Device::release` and `GpuContext::shutdown`. The last two destroy objects in reverse order of
/// construction.
///
/// A PerDevice may be a global variable. An object's destructor is skipped if CUDA can no longer free its
/// resources: after `main` has returned, in a forked child process, or after other code has reset the GPU.
template <class T>
class PerDevice {
 public:
  /// Constructs each object as `T(device)` if T can be constructed from a `Device&`, and as `T()` otherwise.
  PerDevice()
      : PerDevice([](Device& device) {
          if constexpr (std::is_constructible_v<T, Device&>) {
            return T(device);
          } else {
            return T();
          }
        }) {}

  /// Constructs each object from the result of `make(device)`. T does not have to be movable. `make` may be
  /// called for several devices concurrently.
  template <class Make>
    requires std::is_invocable_v<const Make&, Device&>
  explicit PerDevice(Make make)
      : objects_([make = std::move(make)](Device& device) -> void* { return new T(make(device)); },
                 [](void* object) { delete static_cast<T*>(object); }) {}

  /// Returns the device's object, which is constructed exactly once even if several threads ask for it. The
  /// reference is valid until the object is destroyed in one of the ways listed for the class.
  T& operator[](Device& device) const { return *static_cast<T*>(objects_.get(device)); }
  /// Returns true if the device's object exists, without constructing it.
  bool has(const Device& device) const { return objects_.has(device); }
  /// Waits for each device that has an object, and destroys the object. The next use constructs a new one.
  void clear() noexcept { objects_.clear(); }

 private:
  detail::ObjectPerDevice objects_;
};

}  // namespace gpuctx
