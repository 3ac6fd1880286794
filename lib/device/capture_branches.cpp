#include "device/capture_branches.hpp"

#include <gpuctx/detail/per_thread_order.hpp>

#include "device/default_stream.hpp"

namespace gpuctx::detail {
namespace {

/// The capture that the device's streams are part of, if any.
DeviceState::Branch findCapture(Device& device) {
  const StreamRef main = StreamRef::mainOf(device);
  if (const CaptureId capture = main.captureId()) {
    const DeviceState::Branch& last = DeviceState::of(device).lastBranch;
    return last.capture == capture ? last : DeviceState::Branch{capture, main};
  }
  return {usesPerThreadStreams() ? main.perThread().captureId() : 0, main.perThread()};
}

}  // namespace

CaptureBranches::CaptureBranches(std::span<Device* const> devices) {
  for (std::size_t i = 0; i < devices.size() && !branch_.capture; ++i) branch_ = findCapture(*devices[i]);
  if (!branch_.capture) return;
  devices_ = devices;
  for (Device* device : devices) {
    const StreamRef main = StreamRef::mainOf(*device);
    DeviceState::Branch& last = DeviceState::of(*device).lastBranch;
    if (!main.isCapturing()) last = branch_;
    if (last.capture == branch_.capture) main.wait(branch_.origin);
    if (unorderedDefaultStream(*device) != cudaStreamPerThread) continue;
    const StreamRef perThread = main.perThread();
    perThread.isCapturing() ? main.waitIfSameCapture(perThread) : perThread.wait(main);
  }
}

void CaptureBranches::join() const {
  for (Device* device : devices_) {
    if (DeviceState::of(*device).lastBranch.capture == branch_.capture)
      branch_.origin.waitIfSameCapture(StreamRef::mainOf(*device));
  }
  for (Device* device : devices_) orderBeforePerThreadStream(*device);
}

}  // namespace gpuctx::detail
