#include "run/runner.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "device/device_state.hpp"

// Note [Slices and the default stream]
// A whole GPU's main stream is a blocking one, so CUDA orders it with the default stream, and a wait for the
// default stream is a wait for both. A slice's stream cannot be. So before the bodies it is made to follow
// the default stream, and afterwards the host waits for both or, in `enqueue`, the default stream follows it.
// A stream that is being captured is left out, since a graph cannot depend on the default stream.

namespace gpuctx::detail {
namespace {

bool needsOrdering(Device& device) {
  if (!device.isSlice()) return false;
  const DeviceGuard guard(device);
  cudaStreamCaptureStatus capture{};
  check(cudaStreamIsCapturing(device.stream(), &capture), "asking about a capture");
  return capture == cudaStreamCaptureStatusNone;
}

}  // namespace

void Runner::start(std::span<const Part> parts, bool handles) {
  std::vector<Device*> cold;
  for (const Part& part : parts) {
    if (handles || !DeviceState::of(*part.device).isReady()) cold.push_back(part.device);
  }
  std::vector<std::exception_ptr> failures(cold.size());
  workers.run(cold.size(), true, [&](std::size_t i) {
    try {
      DeviceState::of(*cold[i]).makeMain(handles, handles);
      events_[*cold[i]];
    } catch (...) {
      failures[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void Runner::followDefaultStreams(std::span<const Part> parts) {
  const Event* recorded = nullptr;
  int ordinal = -1;
  for (const auto [device, range] : parts) {
    if (!needsOrdering(*device)) continue;
    const DeviceGuard guard(*device);
    if (std::exchange(ordinal, device->ordinal()) != device->ordinal()) {
      recorded = &events_[*device].order;
      recorded->record(cudaStreamLegacy);
    }
    recorded->holdBack(device->stream());
  }
}

double Runner::onEach(std::span<const Part> parts, Job& job, const std::function<void(std::size_t)>& work) {
  start(parts, false);
  const auto began = std::chrono::steady_clock::now();
  followDefaultStreams(parts);
  const auto task = [&](std::size_t i) {
    job.attempt([&] { work(i); });
    job.attempt([&, part = parts[i]] {
      const DeviceGuard guard(*part.device);
      checkWork(cudaStreamSynchronize(part.device->isSlice() ? part.device->stream() : cudaStreamLegacy),
                *part.device, part.range);
    });
  };
  workers.run(parts.size(), !job.callerHasError(), std::cref(task));
  int ordinal = -1;
  for (const Part& part : parts) {
    if (!part.device->isSlice() || std::exchange(ordinal, part.device->ordinal()) == part.device->ordinal())
      continue;
    job.attempt([&] {
      const DeviceGuard guard(*part.device);
      checkWork(cudaStreamSynchronize(cudaStreamLegacy), *part.device, part.range);
    });
  }
  job.rethrow();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

void Runner::run(std::span<const Part> parts, const BodyRef& body, RunReport* report) {
  Job job(body);
  const double seconds = onEach(parts, job, [&](std::size_t i) {
    Device& device = *parts[i].device;
    if (!report) return job.call(device, parts[i].range);
    const DeviceGuard guard(device);
    const auto& marks = events_[device].marks;
    marks[0].record(device.stream());
    job.call(device, parts[i].range);
    marks[1].record(device.stream());
  });
  if (!report) return;
  for (const auto [device, range] : parts) {
    const DeviceGuard guard(*device);
    const auto& marks = events_[*device].marks;
    report->devices.push_back({device->id(), range.size(), 1, marks[1].secondsSince(marks[0])});
  }
  report->seconds = seconds;
}

void Runner::enqueue(std::span<const Part> parts, const BodyRef& body) {
  start(parts, false);
  followDefaultStreams(parts);
  Job job(body);
  job.attempt([&] {
    for (const auto [device, range] : parts) job.call(*device, range);
    for (const auto [device, range] : parts) {
      if (!needsOrdering(*device)) continue;
      const DeviceGuard guard(*device);
      const Event& event = events_[*device].order;
      event.record(device->stream());
      event.holdBack(cudaStreamLegacy);
    }
  });
  if (!job.failed()) return;
  for (const Part& part : parts) job.attempt([&] { part.device->synchronize(); });
  job.rethrow();
}

}  // namespace gpuctx::detail
