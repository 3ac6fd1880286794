// The members of Device that start it, wait for it and release it.

#include <gpuctx/detail/rank.hpp>
#include <gpuctx/device.hpp>

#include <algorithm>

#include "core/first_error.hpp"
#include "cuda/status.hpp"
#include "device/device_state.hpp"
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

void Device::make(const void* handle) { state_.createMain(handle == &cublas_, handle == &cusparse_); }
void Device::warmUp() { state_.createMain(true, true); }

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
  if (isSlice()) detail::StreamRef{cudaContext(), cudaStreamLegacy}.synchronize();
  state_.synchronizeOwnStreams();
}

void Device::release() {
  detail::requireOutsideBody("release");
  if (!detail::cudaIsAvailable() || !isStarted()) return;
  // If the work has failed, what it used is still freed.
  detail::FirstError error;
  if (state_.gpu.isLive(state_.contextId)) error.attempt([&] { synchronize(); });
  detail::ObjectTable::destroy(std::array{this}, nullptr);
  state_.deferredFrees.release();
  {
    const std::lock_guard lock(state_.mutex);
    state_.destroyStreamHandles();
    state_.contextId = 0;
  }
  if (std::ranges::none_of(state_.gpu.devices, &Device::isStarted)) {
    state_.gpu.stagingPool.trim();
    state_.gpu.node.peers.close(state_.gpu);
  }
  error.rethrow();
}

PeerLink Device::peer(const Device& other) const {
  detail::requireNotForked();
  return state_.gpu.node.peers.link(state_.gpu, other.state_.gpu);
}

PeerLink Device::openPeer(Device& other) {
  detail::requireNotForked();
  return state_.gpu.node.peers.open(*this, other);
}

}  // namespace gpuctx
