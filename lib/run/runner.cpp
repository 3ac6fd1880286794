#include "run/runner.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "cuda/stream_ref.hpp"
#include "device/capture_branches.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"
#include "device/wait_mode_scope.hpp"

// Where CUDA does not order a main stream with the default stream, it is made to follow that before the
// bodies. Afterwards the host waits for both or, in `enqueue`, the default stream follows it. See Note
// [Default streams].

namespace gpuctx::detail {
namespace {

void follow(Device& device, const Event* mark) {
  if (!mark) return;
  const DeviceGuard guard(device);
  mark->holdBack(device.stream());
}

void wait(const Part& part, cudaStream_t stream) {
  const DeviceGuard guard(*part.device);
  checkWork(cudaStreamSynchronize(stream), *part.device, part.range);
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

void Runner::markDefaultStreams(std::span<const Part> parts, std::span<const Event*> marks, bool waits) {
  std::ranges::fill(marks, nullptr);
  for (std::size_t i = 0; i < parts.size();) {
    Device& first = *parts[i].device;
    std::size_t end = i + 1;
    while (end < parts.size() && parts[end].device->ordinal() == first.ordinal()) ++end;
    if (cudaStream_t stream = defaultStreamToOrder(first)) {
      const DeviceGuard guard(first);
      // Asking costs as much as ordering two streams, and a capture forbids it.
      const bool skips =
          isCapturing(stream) || (waits && end - i > 2 && cudaStreamQuery(stream) == cudaSuccess);
      for (const Event* mark = nullptr; !skips && i < end; ++i) {
        if (!waits && isCapturing(parts[i].device->stream())) continue;
        if (!mark) (mark = &events_[first].order)->record(stream);
        marks[i] = mark;
      }
    }
    i = end;
  }
}

double Runner::onEach(std::span<const Part> parts, Job& job, const std::function<void(std::size_t)>& work) {
  start(parts, false);
  const auto began = std::chrono::steady_clock::now();
  std::vector<const Event*> marks(parts.size());
  markDefaultStreams(parts, marks, true);
  const WaitModeScope waitMode(parts, workers.waitModeFor(parts.size()));
  std::atomic<std::size_t> queueing = parts.size();
  const bool callerHelps = !job.callerHasError();
  const auto task = [&](std::size_t i) {
    Device& device = *parts[i].device;
    const bool onWorker = i > 0 || !callerHelps;
    if (onWorker) job.clearLastError();
    std::optional<DeviceGuard> guard;
    job.attempt([&] {
      // A worker is ours, and saves two switches of context a run by keeping its device.
      if (onWorker) device.makeCurrent();
      guard.emplace(device);
      follow(device, marks[i]);
      work(i);
    });
    // The thread that is last to queue its work waits for the default streams of sliced GPUs, while that work
    // runs.
    if (--queueing == 0) {
      for (int ordinal = -1; const Part& part : parts) {
        if (part.device->isSlice() &&
            std::exchange(ordinal, part.device->ordinal()) != part.device->ordinal()) {
          job.attempt([&] { wait(part, cudaStreamLegacy); });
        }
      }
    }
    job.attempt([&] {
      wait(parts[i], device.isSlice() ? device.stream() : cudaStreamLegacy);
      if (guard && device.isSlice()) DeviceState::of(device).waitForLeases();
    });
  };
  workers.run(parts.size(), callerHelps, std::cref(task));
  job.rethrow();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

void Runner::run(std::span<const Part> parts, const BodyRef& body, RunReport* report) {
  Job job(body);
  const double seconds = onEach(parts, job, [&](std::size_t i) {
    Device& device = *parts[i].device;
    if (!report) return job.call(device, parts[i].range);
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
  const Job job(body);
  const auto callAll = [&] {
    for (const Part& part : parts) job.call(*part.device, part.range);
  };
  inOrder(parts, std::cref(callAll));
}

void Runner::inOrder(std::span<const Part> parts, const std::function<void()>& action) {
  start(parts, false);
  const CaptureBranches branches(parts);
  std::vector<const Event*> marks(parts.size());
  markDefaultStreams(parts, marks, false);
  try {
    for (std::size_t i = 0; i < parts.size(); ++i) follow(*parts[i].device, marks[i]);
    action();
    branches.join();
    for (std::size_t i = 0; i < parts.size(); ++i) {
      Device& device = *parts[i].device;
      if (!marks[i]) continue;
      const DeviceGuard guard(device);
      if (isCapturing(device.stream())) continue;  // its body began a capture
      const Event& done = events_[device].order;
      done.record(device.stream());
      done.holdBack(defaultStreamToOrder(device));
    }
  } catch (...) {
    for (const Part& part : parts) ignoringErrors([&] { part.device->synchronize(); });
    throw;
  }
}

void rate(RunReport& report, std::span<Device* const> devices, Score score) {
  double busy = 0;
  double available = 0;
  for (const DeviceReport& line : report.devices) {
    const double weight = (*std::ranges::find(devices, line.device, &Device::id))->score(score);
    busy += weight * line.busySeconds;
    available += weight * report.seconds;
  }
  report.efficiency = available > 0 ? std::min(1.0, busy / available) : 0;
}

}  // namespace gpuctx::detail
