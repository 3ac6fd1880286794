// The members of GpuContext that lock devices.

#include <gpuctx/context.hpp>
#include <gpuctx/detail/rank.hpp>

#include "context/context_state.hpp"
#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "run/run_bodies.hpp"
#include "split/chunk_scheduler.hpp"
#include "split/divide.hpp"
#include "thread/process.hpp"

namespace gpuctx {
namespace {

using detail::DeviceScope;

constexpr Index maxSumBlocks = 1024;

void joinWorkers(const DeviceScope& scope) {
  for (Device* device : scope.devices()) detail::DeviceState::of(*device).worker.reset();
}

}  // namespace

void GpuContext::warmUp() { DeviceScope("warmUp", state_.readyOrNone()).start(true); }

void GpuContext::setWorkerCPUs(std::span<const int> cpus) {
  detail::requireOutsideBody("setWorkerCPUs");
  state_.cpus.set(cpus);
  // Listing the devices here would rule out a later setSlices or fork.
  const DeviceScope scope("setWorkerCPUs", state_.isListed() ? state_.node().devices : detail::Devices());
  joinWorkers(scope);
  state_.hostThreads.stop();
}

void GpuContext::runShares(const Split& split, const detail::BodyRef& body, RunReport* report) {
  state_.run(split, body, report);
}

void GpuContext::enqueueShares(const Split& split, const detail::BodyRef& body) {
  const std::vector<detail::Part> parts = state_.partsOf(split);
  detail::enqueueBodies(DeviceScope("enqueue", detail::devicesOf(parts)), parts, body);
}

RunReport GpuContext::runLoop(Index n, const LoopOptions& options, const detail::BodyRef& body) {
  return state_.parallelFor(n, options, body);
}

Index GpuContext::sumBlock(Index n, const LoopOptions& options) {
  const Index granularity = options.granularity;
  detail::validate(n, granularity, std::array{1.0});
  detail::validateMaxChunk(options.maxChunk, granularity);
  const Index granules = std::max<Index>(0, n - 1) / granularity / maxSumBlocks + 1;
  return std::min(granules, options.maxChunk / granularity) * granularity;
}

void GpuContext::handOver(const RunReport& done, Index n, RunReport* report) {
  if (report) *report = done;
  if (!report && done.items() < n) {
    detail::throwInvalid(
        "parallelSum was stopped after {} of {} items; pass it a report to accept a partial sum",
        done.items(), n);
  }
}

void GpuContext::synchronize() {
  // A destructor that shutdown runs has all devices locked already.
  std::optional<DeviceScope> scope;
  if (!detail::thisThread.inShutdown) scope.emplace("synchronize", state_.node().devices);
  state_.node().synchronize();
}

void GpuContext::shutdown() {
  // Listing the devices only to release none would rule out a later setSlices or fork.
  if (!detail::cudaIsAvailable() || !state_.isListed()) return;
  const DeviceScope scope("shutdown", state_.node().devices);
  // One device's work may use another's objects, so all work finishes before any object is destroyed.
  bool isFatal = false;
  detail::ignoringErrors([&] {
    try {
      state_.node().synchronize();
    } catch (const Error& error) {
      isFatal = error.fatal();
    }
  });
  // After a fatal error, the driver can deadlock when a thread with a per-thread default stream exits.
  if (!isFatal) joinWorkers(scope);
  detail::thisThread.inShutdown = true;
  detail::ObjectTable::destroy(scope.devices(), nullptr);
  detail::thisThread.inShutdown = false;
  // Only now, since queued copies and destructors may use these threads.
  if (!isFatal) state_.hostThreads.stop();
  detail::FirstError error;
  for (Device* device : scope.devices()) error.attempt([&] { device->release(); });
  error.rethrow();
}

}  // namespace gpuctx
