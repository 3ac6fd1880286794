#include "device/wait_mode_scope.hpp"

#include "device/device_state.hpp"

// A failure here costs only time, so none is thrown.

namespace gpuctx::detail {
namespace {

/// Those of the current context that can be set.
unsigned currentFlags() {
  unsigned flags = 0;
  retryOnce(driver.ctxGetFlags, &flags);
  return flags & ~unsigned{CU_CTX_MAP_HOST};
}

}  // namespace

WaitModeScope::WaitModeScope(std::span<const Part> parts, WaitMode mode) {
  if (mode == WaitMode::spin) return;
  const unsigned wanted = mode == WaitMode::yield ? CU_CTX_SCHED_YIELD : CU_CTX_SCHED_BLOCKING_SYNC;
  changes_.reserve(parts.size());
  for (const Part& part : parts) {
    CUcontext context = DeviceState::of(*part.device).gpu.context;
    const ContextScope scope(context);
    const unsigned before = currentFlags();
    if ((before & (wanted | CU_CTX_SCHED_BLOCKING_SYNC)) != 0) continue;
    const unsigned during = (before & ~unsigned{CU_CTX_SCHED_MASK}) | wanted;
    if (retryOnce(driver.ctxSetFlags, during)) changes_.push_back({context, before, during});
  }
}

WaitModeScope::~WaitModeScope() {
  for (const Change& change : changes_) {
    const ContextScope scope(change.context);
    if (currentFlags() == change.during)
      retryOnce(driver.ctxSetFlags, change.before);  // else a body has set them
  }
}

}  // namespace gpuctx::detail
