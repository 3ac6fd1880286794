#include <gpuctx/check.hpp>
#include <gpuctx/guard.hpp>

#include <utility>

#include "device/device_state.hpp"
#include "device/process.hpp"

// Contexts are switched through the driver. Going back by cudaSetDevice could not restore "no context", and
// would start GPU 0 instead.

namespace gpuctx {

using detail::driver;
using detail::thisThread;

DeviceGuard::DeviceGuard(Device& device) {
  detail::requireNotForked();
  CUcontext context = detail::DeviceState::of(device).enter();
  check(driver.ctxGetCurrent(&previousContext_), "reading the current context");
  if (context != previousContext_) check(driver.ctxSetCurrent(context), "making a device current");
  previousDevice_ = std::exchange(thisThread.device, &device);
}

DeviceGuard::~DeviceGuard() {
  thisThread.device = previousDevice_;
  CUcontext now = nullptr;
  if (driver.ctxGetCurrent(&now) != CUDA_SUCCESS || now != previousContext_)
    driver.ctxSetCurrent(previousContext_);
}

void Device::makeCurrent() {
  check(driver.ctxSetCurrent(cudaContext()), "making a device current");
  thisThread.device = this;
}

CUcontext Device::cudaContext() {
  detail::requireNotForked();
  return state_.enter();
}

}  // namespace gpuctx
