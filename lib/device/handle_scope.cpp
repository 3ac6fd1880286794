#include "device/handle_scope.hpp"

#include "cuda/status.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {

HandleScope::HandleScope(Device& device, bool scalarsOnDevice)
    : state_(DeviceState::of(device)), mathMode_(device.mathMode()) {
  if (scalarsOnDevice) device.cublas();  // a handle that is created later would have the defaults
  const std::lock_guard lock(state_.mutex);
  if (!state_.main) return;
  saved_ = state_.main->exchangeSettings(state_.main->defaultSettings(scalarsOnDevice));
  contextId_ = state_.contextId;
}

HandleScope::~HandleScope() {
  const std::lock_guard lock(state_.mutex);
  if (!state_.main || !state_.gpu.isLive(contextId_)) return;
  if (state_.mathMode != mathMode_) saved_.mathMode = state_.main->defaultSettings().mathMode;
  ignoringErrors([&] { state_.main->exchangeSettings(saved_); });
}

}  // namespace gpuctx::detail
