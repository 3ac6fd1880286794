#include "device/capture_branches.hpp"

#include "device/default_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// The capture that the device's streams are part of, if any.
Fork findCapture(Device& device) {
  const Queue main = Queue::mainOf(device);
  if (const CaptureId capture = captureOf(main)) {
    const Fork& last = DeviceState::of(device).lastFork;
    return last.capture == capture ? last : Fork{capture, main};
  }
  const Queue perThread{main.context, cudaStreamPerThread};
  return {usesPerThreadStreams() ? captureOf(perThread) : 0, perThread};
}

}  // namespace

CaptureBranches::CaptureBranches(std::span<const Part> parts) {
  for (std::size_t i = 0; i < parts.size() && !fork_.capture; ++i) fork_ = findCapture(*parts[i].device);
  if (!fork_.capture) return;
  parts_ = parts;
  for (const Part& part : parts) {
    const Queue main = Queue::mainOf(*part.device);
    Fork& last = DeviceState::of(*part.device).lastFork;
    if (!isCaptured(main)) last = fork_;
    if (last.capture == fork_.capture) order(fork_.origin, main);
    if (defaultStreamToOrder(*part.device) != cudaStreamPerThread) continue;
    const Queue perThread{main.context, cudaStreamPerThread};
    isCaptured(perThread) ? orderIfAlike(perThread, main) : order(main, perThread);
  }
}

void CaptureBranches::join() const {
  for (const Part& part : parts_) {
    if (DeviceState::of(*part.device).lastFork.capture == fork_.capture)
      orderIfAlike(Queue::mainOf(*part.device), fork_.origin);
  }
  for (const Part& part : parts_) orderBeforePerThreadStream(*part.device);
}

}  // namespace gpuctx::detail
