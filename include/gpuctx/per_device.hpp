#pragma once

#include <gpuctx/detail/object_per_device.hpp>
#include <gpuctx/device.hpp>

#include <type_traits>
#include <utility>

namespace gpuctx {

/// An object of your own for each device, such as a cuFFT plan or a buffer.
///
/// Each is made on first use, and destroyed with its device current once its work is done: by `clear()`, by
/// the end of the PerDevice, or by `Device::release()` and `shutdown()`, which go in reverse order of making.
/// A PerDevice may be a global. An object is dropped without its destructor once CUDA cannot take it back:
/// after `main` has ended, in a forked child, or after other code has reset the GPU.
template <class T>
class PerDevice {
 public:
  /// Makes `T(device)` if T takes a Device, else `T()`.
  PerDevice()
      : PerDevice([](Device& device) {
          if constexpr (std::is_constructible_v<T, Device&>) {
            return T(device);
          } else {
            return T();
          }
        }) {}

  /// `make(device)` returns the T, which need not be movable. It may run for several devices at once.
  template <class Make>
    requires std::is_invocable_v<const Make&, Device&>
  explicit PerDevice(Make make)
      : objects_([make = std::move(make)](Device& device) -> void* { return new T(make(device)); },
                 [](void* object) { delete static_cast<T*>(object); }) {}

  /// Any thread may ask; the object is made once.
  T& operator[](Device& device) const { return *static_cast<T*>(objects_.get(device)); }
  bool has(const Device& device) const { return objects_.has(device); }
  void clear() noexcept { objects_.clear(); }

 private:
  detail::ObjectPerDevice objects_;
};

}  // namespace gpuctx
