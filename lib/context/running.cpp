// The context's calls that take turns.

#include <gpuctx/context.hpp>

#include <fmt/format.h>

#include "context/context_state.hpp"
#include "context/selection.hpp"
#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "split/divide.hpp"
#include "thread/host_cpus.hpp"
#include "thread/process.hpp"

namespace gpuctx {
namespace {

using detail::Part;

constexpr Index mostSumBlocks = 1024;

/// Does it to every device or GPU, even after one has failed, and throws the first failure.
template <class Target>
void forAll(const std::vector<Target*>& targets, void (Target::*action)()) {
  std::exception_ptr failure;
  for (Target* target : targets) {
    try {
      (target->*action)();
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void GpuContext::warmUp() {
  const auto turn = state_.takeTurn("warmUp");
  state_.runner.start(detail::partsOn(state_.readyOrNone(), {}), true);
}

void GpuContext::setWorkerCPUs(std::span<const int> cpus) {
  const auto turn = state_.takeTurn("setWorkerCPUs");
  detail::validateCpus(cpus);
  state_.runner.workers.setCpus({cpus.begin(), cpus.end()});
  state_.runner.hostThreads.setCpus({cpus.begin(), cpus.end()});
}

std::span<const Part> detail::ContextState::partsOf(std::span<const Share> shares, std::span<Part> room) {
  std::size_t count = 0;
  for (const Share& share : shares) {
    Device& device = deviceById(inventory(), share.device);
    if (!share.range.empty()) room[count++] = {&device, share.range};
  }
  return room.first(count);
}

RunReport detail::ContextState::loop(Index n, const LoopOptions& options, const BodyRef& body) {
  const auto turn = takeTurn("parallelFor");
  return runner.loop(activeParts({0, n}), n, options, body);
}

void GpuContext::runShares(const Split& split, const detail::BodyRef& body, RunReport* report) {
  state_.run(split, body, report);
  if (!report) return;
  for (std::ptrdiff_t i = 0; const Share& share : split) {
    if (share.range.empty()) report->devices.insert(report->devices.begin() + i, {share.device});
    ++i;
  }
  detail::rate(*report, state_.inventory().devices, Score::fp32);
}

void GpuContext::enqueueShares(const Split& split, const detail::BodyRef& body) {
  const auto turn = state_.takeTurn("enqueue");
  std::vector<Part> room(split.size());
  state_.runner.enqueue(state_.partsOf(split, room), body);
}

RunReport GpuContext::runLoop(Index n, const LoopOptions& options, const detail::BodyRef& body) {
  return state_.loop(n, options, body);
}

Index GpuContext::sumBlock(Index n, const LoopOptions& options) {
  const Index granularity = options.granularity;
  detail::validate(n, granularity, std::array{1.0});
  detail::validateMaxChunk(options.maxChunk, granularity);
  const Index granules = std::max<Index>(0, n - 1) / granularity / mostSumBlocks + 1;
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
  // A destructor that shutdown runs has the turn already.
  const auto turn =
      detail::thisThread.inShutdown ? std::unique_lock<std::mutex>() : state_.takeTurn("synchronize");
  forAll(state_.inventory().gpus, &detail::PhysicalGpu::synchronize);
}

void GpuContext::shutdown() {
  if (!detail::cudaIsAvailable()) return;
  const auto turn = state_.takeTurn("shutdown");
  // Listing the devices only to release none would rule out a later setSlices or fork.
  if (!state_.isListed()) return;
  // One device's work may use another's objects, so all of it ends before any of them does.
  bool isFatal = false;
  detail::ignoringErrors([&] {
    try {
      forAll(state_.inventory().gpus, &detail::PhysicalGpu::synchronize);
    } catch (const Error& error) {
      isFatal = error.fatal();
    }
  });
  // After a fatal error, the driver can deadlock when a thread with a per-thread default stream ends.
  if (!isFatal) state_.runner.workers.stop();
  detail::thisThread.inShutdown = true;
  detail::destroyObjects(state_.inventory().devices, nullptr);
  detail::thisThread.inShutdown = false;
  // Only now, since queued copies and destructors may call on it.
  if (!isFatal) state_.runner.hostThreads.stop();
  forAll(state_.inventory().devices, &Device::release);
}

}  // namespace gpuctx
