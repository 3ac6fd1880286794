#include "context/context_state.hpp"

#include <gpuctx/detail/rank.hpp>

#include <algorithm>
#include <cstdlib>

#include "context/selection.hpp"
#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "run/chunk_queue.hpp"
#include "run/run_bodies.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

ContextState& ContextState::instance() {
  static auto& state = *new ContextState;
  return state;
}

void ContextState::list(std::span<const int> slices) {
  node_ = std::make_unique<Node>(cpus, hostThreads, slices);
  selected_ = node_->devices;
  isListed_ = true;
}

Node& ContextState::node() {
  requireNotForked();
  if (isListed_) return *node_;
  const std::lock_guard lock(mutex_);
  const char* slices = std::getenv("GPUCTX_SLICES");
  if (!isListed_) list(parseSlices(slices ? slices : ""));
  return *node_;
}

void ContextState::setSlices(std::span<const int> smCounts) {
  requireNotForked();
  const std::lock_guard lock(mutex_);
  if (isListed_)
    throwInvalid("setSlices came after the devices were listed, but must be the first call to the context");
  list(smCounts);
}

Devices ContextState::selected() {
  node();
  const std::lock_guard lock(mutex_);
  return selected_;
}

void ContextState::select(Devices devices) {
  node();
  const std::lock_guard lock(mutex_);
  selected_ = std::move(devices);
  isRankWithoutGpu_ = selected_.empty();
}

Devices ContextState::ready(const Devices& selection) {
  // If no device is left, those that failed to start are tried again: the cause may have passed.
  for (const bool retry : {false, true}) {
    Devices devices = selection;
    std::erase_if(devices, [&](Device* device) { return !provesUsable(*device, retry); });
    if (!devices.empty()) return devices;
  }
  throwUnusable(node(), selection);
}

Devices ContextState::readyOrNone() { return isRankWithoutGpu_ ? Devices() : ready(); }

std::vector<Part> ContextState::partsOf(const Split& split) {
  std::vector<Part> parts;
  parts.reserve(split.size());
  for (const Share& share : split) {
    Device& device = deviceById(node(), share.device);
    if (!share.range.empty()) parts.push_back({&device, share.range});
  }
  return parts;
}

void ContextState::run(const Split& split, const BodyRef& body, RunReport* report) {
  const std::vector<Part> parts = partsOf(split);
  runBodies(DeviceScope("run", devicesOf(parts)), parts, body, report);
  if (!report) return;
  for (std::ptrdiff_t i = 0; const Share& share : split) {
    if (share.range.empty()) report->devices.insert(report->devices.begin() + i, {share.device});
    ++i;
  }
  setEfficiency(*report, node().devices, Score::fp32);
}

RunReport ContextState::parallelFor(Index n, const LoopOptions& options, const BodyRef& body) {
  const Devices devices = ready();
  return ChunkQueue::run(DeviceScope("parallelFor", devices), devices, n, options, body);
}

bool isExclusive(const Device& device) {
  const PhysicalGpu& gpu = DeviceState::of(device).gpu;
  return gpu.exclusive && !gpu.sharedByMps;
}

void keepActive(std::span<Device* const> devices) {
  Devices usable;
  std::ranges::copy_if(devices, std::back_inserter(usable),
                       [](Device* device) { return provesUsable(*device, false); });
  ContextState::instance().select(std::move(usable));
}

}  // namespace gpuctx::detail
