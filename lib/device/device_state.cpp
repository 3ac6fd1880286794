#include "device/device_state.hpp"

#include <gpuctx/check.hpp>

#include <fmt/format.h>

namespace gpuctx::detail {

DeviceState::DeviceState(int id, PhysicalGpu& owner, SmGroups slice)
    : device(id, *this),
      gpu(owner),
      groups(std::move(slice)),
      scores(scoresOf(gpu.ratings, groups.empty() ? gpu.ratings.sms : smCount(groups))),
      properties(gpu.properties),
      name(properties.name),
      usable(gpu.defect.empty()),
      failure(gpu.defect) {
  if (groups.empty()) return;
  properties.multiProcessorCount = smCount(groups);
  name += fmt::format(" (slice of {} SMs)", smCount(groups));
}

void DeviceState::start() {
  const std::lock_guard lock(mutex);
  const RelaxedCaptureScope relaxed;
  try {
    const ContextId id = gpu.start(device.id());
    if (id == contextId) return;
    destroyStreamHandles();  // those from before a reset
    contextId.store(id, std::memory_order_release);
    failure.clear();
    usable = true;
  } catch (const Error& error) {
    markFailed(error.what());
    throw;
  }
}

void DeviceState::markFailed(const char* why) {
  if (gpu.defect.empty()) failure = why;
  usable = false;
}

void DeviceState::createMain(bool cublas, bool cusparse) {
  const DeviceGuard guard(device);
  const std::lock_guard lock(mutex);
  const RelaxedCaptureScope relaxed;
  const bool first = !main;
  try {
    if (first) main = createStreamHandles();
    if (cublas) main->createCublas();
    if (cusparse) main->createCusparse();
  } catch (const Error& error) {
    // Only warmUp counts the handles as a part of the start, and a lack of memory may pass.
    if (!hasWorked_ && error.kind() != Error::Kind::outOfMemory && (!main || (cublas && cusparse)))
      markFailed(error.what());
    if (first) main.reset();
    throw;
  }
  failure.clear();
  usable = hasWorked_ = true;
  publishHandles();
}

std::unique_ptr<StreamHandles> DeviceState::createStreamHandles() {
  if (!groups.empty() && greenContextId_ != contextId) {
    green_ = createGreenContext(gpu, groups);
    greenContextId_ = contextId;
  }
  return std::make_unique<StreamHandles>(device, contextId, green_);
}

void DeviceState::synchronizeOwnStreams() const {
  if (!device.isSlice()) return StreamRef{gpu.context, cudaStreamLegacy}.synchronize();
  std::unique_lock lock(mutex);
  const auto leased = leases;
  lock.unlock();
  if (cudaStream_t stream = device.stream_) StreamRef{gpu.context, stream}.synchronize();
  for (const auto& lease : leased) lease->stream.synchronize();
}

void DeviceState::publishHandles() {
  device.stream_.store(main ? main->stream.handle : nullptr, std::memory_order_release);
  device.cublas_.store(main ? main->cublas : nullptr, std::memory_order_release);
  device.cusparse_.store(main ? main->cusparse : nullptr, std::memory_order_release);
}

void DeviceState::destroyStreamHandles() {
  main.reset();
  publishHandles();
  leases.clear();
}

}  // namespace gpuctx::detail
