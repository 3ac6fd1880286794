#include <gpuctx/check.hpp>
#include <gpuctx/guard.hpp>

#include <utility>

#include "device/device_state.hpp"
#include "thread/process.hpp"

// Contexts are switched through the driver. Switching back with cudaSetDevice could not restore "no context",
// and would start GPU 0 instead.

namespace gpuctx {

using detail::driver;
using detail::thisThread;

DeviceGuard::DeviceGuard(Device& device) {
  detail::requireNotForked();
  detail::DeviceState& state = detail::DeviceState::of(device);
  detail::ThreadState& thread = thisThread;
  // One call confirms that the device is still current and has not been reset. It is skipped on a thread
  // that may have no context, where compute-sanitizer would report its failure.
  if (detail::ContextId id = 0; thread.device == &device && driver.ctxGetId(nullptr, &id) == CUDA_SUCCESS &&
                                id != 0 && id == state.contextId) {
    previousContext_ = state.gpu.context;
  } else {
    CUcontext context = state.enter();
    check(driver.ctxGetCurrent(&previousContext_), "reading the current context");
    if (previousContext_ != context) check(driver.ctxSetCurrent(context), "making a device current");
  }
  previousDevice_ = std::exchange(thread.device, &device);
  thread.deviceEpoch += previousDevice_ != &device;
}

DeviceGuard::~DeviceGuard() {
  thisThread.device = previousDevice_;
  detail::ContextScope::restore(previousContext_);
}

void Device::makeCurrent() {
  check(driver.ctxSetCurrent(cudaContext()), "making a device current");
  thisThread.deviceEpoch += std::exchange(thisThread.device, this) != this;
}

CUcontext Device::cudaContext() {
  detail::requireNotForked();
  return state_.enter();
}

}  // namespace gpuctx
