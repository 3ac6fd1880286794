#include "context/device_weights.hpp"

#include <gpuctx/detail/rank.hpp>

#include <algorithm>

#include "context/selection.hpp"
#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "split/divide.hpp"
#include "split/memory_limit.hpp"

namespace gpuctx::detail {

Plan::Plan(Index n, const SplitOptions& options)
    : selected(ContextState::instance().selected()),
      devices(ContextState::instance().ready(selected)),
      weights(devices.size()) {
  if (options.weights.empty()) {
    const std::size_t kind = indexOf(options.score);
    std::ranges::transform(devices, weights.begin(),
                           [&](const Device* device) { return DeviceState::of(*device).scores.peak[kind]; });
  } else {
    validate(n, options.granularity, options.weights);
    copyPerDevice<double>(options.weights, weights, "weights");
    if (std::ranges::count(weights, 0.0) == std::ssize(weights)) {
      throwNoDevice("the GPUs that have a weight cannot be used" + whyUnusable(selected));
    }
  }
  if (!options.capacities.empty()) {
    capacities.resize(devices.size());
    copyPerDevice<Index>(options.capacities, capacities, "capacities");
  }
  if (options.bytesPerItem == 0) return;
  validate(n, options.granularity, weights);  // before any device is started
  std::vector<MemoryOfShare> memories(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (weights[i] > 0) memories[i] = {devices[i]->ordinal(), freeBytesForItems(*devices[i])};
  }
  capacities = limitByMemory(n, options, weights, capacities, memories);
}

/// The caller may have counted the active GPUs before one of them dropped out.
template <class T>
void Plan::copyPerDevice(const std::vector<T>& given, std::span<T> to, const char* what) const {
  if (given.size() == to.size()) {
    std::ranges::copy(given, to.begin());
    return;
  }
  std::vector<Device*> counted = selected;
  if (counted.size() != given.size()) {
    std::erase_if(counted, [](const Device* device) { return !DeviceState::of(*device).gpu.defect.empty(); });
  }
  if (counted.size() != given.size())
    throwInvalid("{} {} given, but {} GPUs are active", given.size(), what, to.size());
  for (std::size_t i = 0; i < to.size(); ++i)
    to[i] = given[std::ranges::find(counted, devices[i]) - counted.begin()];
}

std::size_t freeBytesForItems(Device& device) {
  device.warmUp();
  DeviceState::of(device).gpu.trimPool();
  return device.memory().freeBytes;
}

}  // namespace gpuctx::detail
