#include "device/wait_mode_scope.hpp"

#include "device/device_state.hpp"

// A failure of the driver here costs only time, so none is thrown.

namespace gpuctx::detail {
namespace {

/// The flags of the current context that can be set.
unsigned currentFlags() {
  unsigned flags = 0;
  retryOnce(driver.ctxGetFlags, &flags);
  return flags & ~unsigned{CU_CTX_MAP_HOST};
}

}  // namespace

WaitModeScope::WaitModeScope(HostCpus& cpus, std::span<Device* const> devices)
    : mode(cpus.waitModeFor(cpus.runningThreads + devices.size())), cpus_(cpus), threads_(devices.size()) {
  if (mode != WaitMode::spin) changes_.reserve(devices.size());
  cpus.runningThreads += threads_;
  if (mode == WaitMode::spin) return;
  const unsigned wanted = mode == WaitMode::yield ? CU_CTX_SCHED_YIELD : CU_CTX_SCHED_BLOCKING_SYNC;
  for (Device* device : devices) {
    CUcontext context = DeviceState::of(*device).gpu.context;
    const ContextScope scope(context);
    const unsigned before = currentFlags();
    if ((before & (wanted | CU_CTX_SCHED_BLOCKING_SYNC)) != 0) continue;
    const unsigned during = (before & ~unsigned{CU_CTX_SCHED_MASK}) | wanted;
    if (retryOnce(driver.ctxSetFlags, during)) changes_.push_back({context, before, during});
  }
}

WaitModeScope::~WaitModeScope() {
  cpus_.runningThreads -= threads_;
  for (const Change& change : changes_) {
    const ContextScope scope(change.context);
    const bool isChangedByBody = currentFlags() != change.during;
    if (!isChangedByBody) retryOnce(driver.ctxSetFlags, change.before);
  }
}

}  // namespace gpuctx::detail
