#pragma once

#include <gpuctx/device.hpp>

#include <functional>
#include <memory>

namespace gpuctx::detail {

/// The type-erased implementation of PerDevice.
class GPUCTX_API ObjectPerDevice {
 public:
  using Make = std::function<void*(Device&)>;
  using Destroy = void (*)(void*);

  ObjectPerDevice(Make make, Destroy destroy);
  ObjectPerDevice(ObjectPerDevice&&) noexcept;
  ObjectPerDevice& operator=(ObjectPerDevice&&) noexcept;
  ~ObjectPerDevice();

  void* get(Device& device) const;
  bool has(const Device& device) const;
  void clear() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuctx::detail
