#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

namespace gpuctx {

class Device;

/// Keeps a device current on this thread. Its end restores the context that was there before, or the lack of
/// one.
class GPUCTX_API DeviceGuard {
 public:
  /// Starts the device if need be. If other code has reset the GPU, the device starts afresh.
  explicit DeviceGuard(Device& device);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  CUcontext previousContext_ = nullptr;
  Device* previousDevice_ = nullptr;
};

}  // namespace gpuctx
