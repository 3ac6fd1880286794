#pragma once

#include "cuda/driver.hpp"

namespace gpuctx::detail {

/// Keeps a context current. It has none of a DeviceGuard's checks, and never throws.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) {
    retryOnce(driver.ctxGetCurrent, &previous_);
    if (previous_ != context) retryOnce(driver.ctxSetCurrent, context);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() { restore(previous_); }

  static void restore(CUcontext context) {
    CUcontext current = nullptr;
    if (driver.ctxGetCurrent(&current) != CUDA_SUCCESS || current != context)
      retryOnce(driver.ctxSetCurrent, context);
  }

 private:
  CUcontext previous_ = nullptr;
};

}  // namespace gpuctx::detail
