// A device's life: its handles, waiting for it, and releasing it.

#include <gpuctx/device.hpp>

#include <algorithm>

#include "cuda/status.hpp"
#include "device/device_state.hpp"
#include "device/peer_table.hpp"
#include "thread/process.hpp"

namespace gpuctx {

bool Device::isUsable() const { return state_.usable; }
bool Device::isStarted() const { return state_.contextId != 0; }

std::string Device::whyUnusable() const {
  detail::requireNotForked();
  const std::lock_guard lock(state_.mutex);
  return state_.failure;
}

MemoryInfo Device::memory() {
  const DeviceGuard guard(*this);
  MemoryInfo info;
  check(cudaMemGetInfo(&info.freeBytes, &info.totalBytes), "reading its free memory");
  return info;
}

void Device::make(const void* handle) { state_.makeMain(handle == &cublas_, handle == &cusparse_); }
void Device::warmUp() { state_.makeMain(true, true); }

MathMode Device::mathMode() const { return state_.mathMode; }

void Device::setMathMode(MathMode mode) {
  detail::requireNotForked();
  const std::lock_guard lock(state_.mutex);
  if (state_.main && state_.gpu.isLive(state_.contextId)) state_.main->setMathMode(mode);
  state_.mathMode = mode;
}

void Device::synchronize() {
  detail::requireNotForked();
  // A device that gpuctx has not started may still have the user's work on its default stream.
  if (!isStarted() && !state_.gpu.isRunning()) return;
  const DeviceGuard guard(*this);
  // The default stream waits for all blocking streams, which on a whole GPU are all of ours.
  check(cudaStreamSynchronize(cudaStreamLegacy), "waiting for its work");
  if (!isSlice()) return;
  state_.waitForLeases();
  if (cudaStream_t main = stream_) check(cudaStreamSynchronize(main), "waiting for its work");
}

void Device::release() {
  detail::requireOutsideBody("release");
  if (!detail::cudaIsAvailable() || !isStarted()) return;
  // The work may have failed; what it used is freed all the same.
  std::exception_ptr failure;
  try {
    if (state_.gpu.isLive(state_.contextId)) synchronize();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  detail::destroyObjects(std::array{this}, nullptr);
  state_.deferredFrees.release();
  {
    const std::lock_guard lock(state_.mutex);
    state_.dropChannels();
    state_.contextId = 0;
  }
  if (std::ranges::none_of(state_.gpu.devices, &Device::isStarted)) detail::closePeers(state_.gpu);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gpuctx
