#pragma once

#include "device/stream_handles.hpp"

namespace gpuctx::detail {

/// Gives a device's main handles their defaults, and at its end the settings that the user had left on them.
class HandleScope {
 public:
  explicit HandleScope(Device& device, bool scalarsOnDevice = false);
  HandleScope(const HandleScope&) = delete;
  HandleScope& operator=(const HandleScope&) = delete;
  ~HandleScope();

 private:
  DeviceState& state_;
  ContextId contextId_ = 0;
  MathMode mathMode_;
  HandleSettings users_{};
};

}  // namespace gpuctx::detail
