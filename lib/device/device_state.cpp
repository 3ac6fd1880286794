#include "device/device_state.hpp"

#include <gpuctx/check.hpp>

#include <fmt/format.h>

namespace gpuctx::detail {

DeviceState::DeviceState(int id, PhysicalGpu& whole, SmGroups slice)
    : device(id, *this),
      gpu(whole),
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
  const OutsideCapture outside;
  try {
    const ContextId life = gpu.start(device.id());
    if (life == contextId) return;
    dropChannels();  // what a reset left behind
    contextId.store(life, std::memory_order_release);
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

void DeviceState::makeMain(bool cublas, bool cusparse) {
  const DeviceGuard guard(device);
  const std::lock_guard lock(mutex);
  const OutsideCapture outside;
  const bool first = !main;
  try {
    if (first) main = makeChannel();
    if (cublas) main->makeCublas();
    if (cusparse) main->makeCusparse();
  } catch (const Error& error) {
    // Only warmUp counts the handles as a part of the start, and a lack of memory may pass.
    if (!hasWorked && error.kind() != Error::Kind::outOfMemory && (!main || (cublas && cusparse)))
      markFailed(error.what());
    if (first) main.reset();
    throw;
  }
  failure.clear();
  usable = hasWorked = true;
  publish();
}

std::unique_ptr<StreamHandles> DeviceState::makeChannel() {
  if (!groups.empty() && greenLife != contextId) {
    green = makeGreenContext(gpu, groups);
    greenLife = contextId;
  }
  return std::make_unique<StreamHandles>(device, contextId, green);
}

void DeviceState::waitForLeases() const {
  std::unique_lock lock(mutex);
  const auto channels = leases;
  lock.unlock();
  for (const auto& channel : channels) check(cudaStreamSynchronize(channel->stream), "waiting for its work");
}

void DeviceState::publish() {
  device.stream_.store(main ? main->stream : nullptr, std::memory_order_release);
  device.cublas_.store(main ? main->cublas : nullptr, std::memory_order_release);
  device.cusparse_.store(main ? main->cusparse : nullptr, std::memory_order_release);
}

void DeviceState::dropChannels() {
  main.reset();
  publish();
  leases.clear();
}

}  // namespace gpuctx::detail
