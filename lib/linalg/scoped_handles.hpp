#pragma once

#include <gpuctx/device.hpp>

#include "device/handle_scope.hpp"

namespace gpuctx::detail {

/// Makes a device current and gives its main handles their default settings, until the end of the scope.
class ScopedHandles {
 public:
  explicit ScopedHandles(Device& device, bool scalarsOnDevice = false)
      : guard_(device), scope_(device, scalarsOnDevice), device_(device) {}

  operator cublasHandle_t() const { return device_.cublas(); }

 private:
  const DeviceGuard guard_;
  const HandleScope scope_;
  Device& device_;
};

}  // namespace gpuctx::detail
