#pragma once

#include "cuda/driver.hpp"

namespace gpuctx::detail {

/// Lets this thread allocate, create handles, and query or synchronize streams that are not being captured.
/// In the default mode, CUDA would invalidate a capture in progress for any of those.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope() : isSet_(exchange()) {}
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;
  ~RelaxedCaptureScope() {
    if (isSet_) exchange();
  }

 private:
  /// A failure is not thrown, since that would keep memory from being freed.
  bool exchange() { return retryOnce(driver.threadExchangeStreamCaptureMode, &mode_); }

  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  const bool isSet_;
};

}  // namespace gpuctx::detail
