#pragma once

#include "cuda/driver.hpp"

namespace gpuctx::detail {

/// Keeps a context current for some CUDA calls, which must not change it. It has none of a DeviceGuard's
/// checks, and never throws.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) : context_(context) {
    retryOnce(driver.ctxGetCurrent, &previous_);
    if (previous_ != context_) retryOnce(driver.ctxSetCurrent, context_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    if (previous_ != context_) retryOnce(driver.ctxSetCurrent, previous_);
  }

  /// For after the user's code, which may have made any context current.
  static void restore(CUcontext context) {
    CUcontext current = nullptr;
    if (driver.ctxGetCurrent(&current) != CUDA_SUCCESS || current != context)
      retryOnce(driver.ctxSetCurrent, context);
  }

 private:
  CUcontext context_;
  CUcontext previous_ = nullptr;
};

}  // namespace gpuctx::detail
