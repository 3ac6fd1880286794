#include "device/stream_handles.hpp"

#include "cuda/status.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

StreamHandles::StreamHandles(Device& owner, ContextId life, CUgreenCtx green)
    : device(owner), contextId(life) {
  // A blocking stream is ordered with the default stream at no cost. A green context allows only the other
  // kind.
  if (green) {
    check(driver.greenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
  } else {
    check(cudaStreamCreate(&stream), "creating a stream");
  }
}

StreamHandles::~StreamHandles() {
  const PhysicalGpu& gpu = DeviceState::of(device).gpu;
  if (!cudaIsAvailable() || !gpu.isLive(contextId)) return;
  const ContextScope scope(gpu.context);
  destroyHandles();
  clearLastError(cudaStreamDestroy(stream));
}

}  // namespace gpuctx::detail
