#include "device/device_scope.hpp"

#include <gpuctx/detail/rank.hpp>

#include <chrono>
#include <optional>
#include <utility>

#include "core/errors.hpp"
#include "device/capture_branches.hpp"
#include "device/default_stream.hpp"
#include "device/wait_mode_scope.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

HostCpus& cpusOf(const Device& device) { return DeviceState::of(device).gpu.node.cpus; }

/// Calls `task(i)` on the worker of each device, or for the first on this thread if `firstOnCaller`, and
/// waits.
void runOnWorkers(std::span<Device* const> devices, bool firstOnCaller, WaitMode mode,
                  const Worker::Task& task) {
  const std::size_t first = firstOnCaller ? 1 : 0;
  const auto workerOf = [&](std::size_t i) -> Worker& {
    std::optional<Worker>& worker = DeviceState::of(*devices[i]).worker;
    return worker ? *worker : worker.emplace(cpusOf(*devices[i]).list());
  };
  for (std::size_t i = first; i < devices.size(); ++i) workerOf(i);  // may throw, so before any task starts
  for (std::size_t i = first; i < devices.size(); ++i) workerOf(i).start(task, i, mode);
  if (firstOnCaller) task(0);
  for (std::size_t i = first; i < devices.size(); ++i) workerOf(i).wait();
}

void startDevices(Devices devices, bool withHandles) {
  std::erase_if(devices, [&](Device* device) { return !withHandles && DeviceState::of(*device).isReady(); });
  if (devices.empty()) return;
  FirstError error;
  runOnWorkers(devices, true, cpusOf(*devices.front()).waitModeFor(devices.size()), [&](std::size_t i) {
    error.attempt([&] {
      DeviceState::of(*devices[i]).createMain(withHandles, withHandles);
      ScopeEvents::of(*devices[i]);
    });
  });
  error.rethrow();
}

/// Returns for each device the event on a default stream that its main stream must wait for, or null if it
/// needs none. See Note [Default streams]. `hostWillWait` is true for `run` and false for `enqueue`.
std::vector<const Event*> recordDefaultStreams(std::span<Device* const> devices, bool hostWillWait) {
  std::vector<const Event*> events(devices.size());
  for (std::size_t begin = 0, end = 0; begin < devices.size(); begin = end) {
    // Consecutive slices of one GPU share its default stream, and so one event.
    Device& first = *devices[begin];
    while (end < devices.size() && devices[end]->ordinal() == first.ordinal()) ++end;
    if (!unorderedDefaultStream(first)) continue;
    const DeviceGuard guard(first);
    const StreamRef stream{first.cudaContext(), unorderedDefaultStream(first)};
    // An idle stream needs no event. But cudaStreamQuery costs as much as two event waits, so it is only
    // called for three slices or more.
    if (stream.isCapturing() || (hostWillWait && end - begin > 2 && !stream.isBusy())) continue;
    Event& event = ScopeEvents::of(first).ordering;
    for (std::size_t i = begin; i < end; ++i) {
      if (hostWillWait || !StreamRef::mainOf(*devices[i]).isCapturing()) events[i] = &event;
    }
    if (std::ranges::contains(std::span(events).subspan(begin), &event)) event.record(stream);
  }
  return events;
}

/// A wait for a slice's stream does not cover the legacy stream, so this waits for that, once per GPU.
void synchronizeLegacyStreamsOfSlices(std::span<const Part> parts, FirstError& error) {
  for (int ordinal = -1; const Part& part : parts) {
    Device& device = *part.device;
    if (!device.isSlice() || std::exchange(ordinal, device.ordinal()) == device.ordinal()) continue;
    error.attempt([&] { part.checkWork([&] { StreamRef::mainOf(device).legacy().synchronize(); }); });
  }
}

}  // namespace

ScopeEvents::ScopeEvents(Device& device)
    : ordering(device.cudaContext()),
      timing{Event(device.cudaContext(), cudaEventDefault), Event(device.cudaContext(), cudaEventDefault),
             Event(device.cudaContext(), cudaEventDefault)} {}

ScopeEvents& ScopeEvents::of(Device& device) { return DeviceState::of(device).objects.get<ScopeEvents>(); }

DeviceScope::DeviceScope(const char* call, Devices devices) : devices_(std::move(devices)) {
  requireNotForked();
  requireOutsideBody(call);
  if (thisThread.inShutdown) throwInvalid("{} was called from a destructor that shutdown runs", call);
  std::ranges::sort(devices_, {}, &Device::id);
  devices_.erase(std::ranges::unique(devices_).begin(), devices_.end());
  for (Device* device : devices_) DeviceState::of(*device).scopeMutex.lock();
  thisThread.inScope = true;
}

DeviceScope::~DeviceScope() {
  thisThread.inScope = false;
  for (Device* device : devices_) DeviceState::of(*device).scopeMutex.unlock();
}

void DeviceScope::start(bool withHandles) const { startDevices(devices_, withHandles); }

void DeviceScope::synchronize() const { std::ranges::for_each(devices_, &Device::synchronize); }

void DeviceScope::enqueue(const std::function<void()>& action) const {
  start();
  const CaptureBranches branches(devices_);
  const std::vector<const Event*> events = recordDefaultStreams(devices_, false);
  try {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      if (events[i]) StreamRef::mainOf(*devices_[i]).wait(*events[i]);
    }
    action();
    branches.join();
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      if (!events[i]) continue;
      const DeviceGuard guard(*devices_[i]);
      const StreamRef main = StreamRef::mainOf(*devices_[i]);
      if (main.isCapturing()) continue;  // its body began a capture
      Event& done = ScopeEvents::of(*devices_[i]).ordering;
      done.record(main);
      StreamRef{main.context, unorderedDefaultStream(*devices_[i])}.wait(done);
    }
  } catch (...) {
    for (Device* device : devices_) ignoringErrors([&] { device->synchronize(); });
    throw;
  }
}

double DeviceScope::run(std::span<const Part> parts, bool firstOnCaller, FirstError& error,
                        const std::function<void(std::size_t)>& work) const {
  if (parts.empty()) return 0;
  const Devices devices = devicesOf(parts);
  startDevices(devices, false);
  const auto began = std::chrono::steady_clock::now();
  const std::vector<const Event*> events = recordDefaultStreams(devices, true);
  const WaitModeScope waitMode(cpusOf(*devices_.front()), devices);
  std::atomic<std::size_t> threadsQueueing = parts.size();
  const auto task = [&](std::size_t i) {
    Device& device = *devices[i];
    std::optional<DeviceGuard> guard;
    error.attempt([&] {
      // A worker keeps its device current, which saves two switches of the CUDA context in each run.
      if (i > 0 || !firstOnCaller) device.makeCurrent();
      guard.emplace(device);
      if (events[i]) StreamRef::mainOf(device).wait(*events[i]);
      work(i);
    });
    // The last thread to finish queueing does this, so that it overlaps with the GPUs' work.
    if (--threadsQueueing == 0) synchronizeLegacyStreamsOfSlices(parts, error);
    error.attempt([&] { parts[i].checkWork([&] { DeviceState::of(device).synchronizeOwnStreams(); }); });
  };
  runOnWorkers(devices, firstOnCaller, waitMode.mode, std::cref(task));
  error.rethrow();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

}  // namespace gpuctx::detail
