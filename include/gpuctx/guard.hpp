#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

namespace gpuctx {

class Device;

/// Makes a device current on this thread for the duration of a scope. Destroy it on the thread that
/// constructed it.
class GPUCTX_API DeviceGuard {
 public:
  /// Starts the device if necessary. If other code has reset the GPU, the device is started again.
  explicit DeviceGuard(Device& device);
  /// Neither copyable nor movable, because guards must be destroyed in reverse order of construction.
  DeviceGuard(const DeviceGuard&) = delete;
  /// Not assignable.
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  /// Restores the CUDA context that was current before, or leaves none current if there was none.
  ~DeviceGuard();

 private:
  CUcontext previousContext_ = nullptr;
  Device* previousDevice_ = nullptr;
};

}  // namespace gpuctx
