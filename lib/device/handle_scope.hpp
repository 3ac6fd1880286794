#pragma once

#include "device/stream_handles.hpp"

namespace gpuctx::detail {

/// Gives a device's main handles their default settings. The destructor restores the user's.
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
  HandleSettings saved_{};
};

}  // namespace gpuctx::detail
