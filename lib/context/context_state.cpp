#include "context/context_state.hpp"

#include <algorithm>
#include <cstdlib>

#include "context/selection.hpp"
#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "device/slices.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

ContextState& ContextState::instance() {
  static auto& state = *new ContextState;
  return state;
}

void ContextState::list(std::span<const int> slices) {
  const auto* found = new Inventory(discover(slices));
  selected_ = &*lists_.insert(found->devices).first;
  inventory_.store(found, std::memory_order_release);
}

const Inventory& ContextState::inventory() {
  requireNotForked();
  if (const Inventory* known = inventory_.load(std::memory_order_acquire)) [[likely]]
    return *known;
  const std::lock_guard lock(mutex_);
  const char* slices = std::getenv("GPUCTX_SLICES");
  if (!inventory_) list(parseSlices(slices ? slices : ""));
  return *inventory_;
}

void ContextState::setSlices(std::span<const int> smCounts) {
  requireNotForked();
  const std::lock_guard lock(mutex_);
  if (inventory_)
    throwInvalid("setSlices came after the devices were listed, but must be the first call to the context");
  list(smCounts);
}

const Devices& ContextState::keep(Devices devices) {
  const std::lock_guard lock(mutex_);
  return *lists_.insert(std::move(devices)).first;
}

const Devices& ContextState::selected() {
  inventory();
  return *selected_.load(std::memory_order_acquire);
}

void ContextState::select(Devices devices) {
  dealtNone_.store(devices.empty(), std::memory_order_relaxed);
  selected_ = &keep(std::move(devices));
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

const Devices& ContextState::ready(const Devices& selection) {
  const auto plain = [](const Device* device) {
    const DeviceState& state = DeviceState::of(*device);
    return state.usable && !state.gpu.exclusive;
  };
  if (!selection.empty() && std::ranges::all_of(selection, plain)) [[likely]]
    return selection;  // NOLINT(bugprone-return-const-ref-from-parameter): lists are never freed
  // With nothing else to turn to, a start that failed is tried again: its cause may have passed.
  for (const bool retry : {false, true}) {
    Devices devices = selection;
    std::erase_if(devices, [&](Device* device) { return !provesUsable(*device, retry); });
    if (!devices.empty()) return keep(std::move(devices));
  }
  throwUnusable(inventory(), selection);
}

Devices ContextState::readyOrNone() { return dealtNone_ ? Devices() : ready(selected()); }

std::vector<Part> ContextState::activeParts(Range range) { return partsOn(ready(selected()), range); }

std::unique_lock<std::mutex> ContextState::takeTurn(const char* call) {
  requireNotForked();
  requireOutsideBody(call);
  if (thisThread.inShutdown) throwInvalid("{} was called from a destructor that shutdown runs", call);
  return std::unique_lock(turn_);
}

}  // namespace gpuctx::detail
