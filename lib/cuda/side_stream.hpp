#pragma once

#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// Owns a non-blocking stream. The destructor waits for its work.
class SideStream : public StreamRef {
 public:
  /// With a green context, its kernels run on that context's SMs only.
  explicit SideStream(Device& device, CUgreenCtx green = nullptr) : StreamRef{device.cudaContext(), nullptr} {
    const ContextScope scope(context);
    if (green) {
      check(driver.greenCtxStreamCreate(&handle, green, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
    } else {
      check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "creating a stream");
    }
  }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  ~SideStream() {
    const ContextScope scope(context);
    clearLastError(cudaStreamSynchronize(handle));
    clearLastError(cudaStreamDestroy(handle));
  }
};

}  // namespace gpuctx::detail
