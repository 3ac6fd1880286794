#include "context/device_weights.hpp"

#include <gpuctx/detail/rank.hpp>

#include <algorithm>

#include "context/selection.hpp"
#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "split/divide.hpp"
#include "split/memory_limit.hpp"

namespace gpuctx::detail {
namespace {

/// The values for the ready devices. The caller may have counted the selected ones before one became
/// unusable.
template <class T>
std::vector<T> valuesFor(const Devices& ready, Devices selected, const std::vector<T>& given,
                         const char* what) {
  if (given.size() == ready.size()) return given;
  if (given.size() != selected.size())
    std::erase_if(selected,
                  [](const Device* device) { return !DeviceState::of(*device).gpu.defect.empty(); });
  if (given.size() != selected.size())
    throwInvalid("{} {} given, but {} GPUs are active", given.size(), what, ready.size());
  std::vector<T> values(ready.size());
  std::ranges::transform(ready, values.begin(), [&](Device* device) {
    return given[std::ranges::find(selected, device) - selected.begin()];
  });
  return values;
}

}  // namespace

DeviceWeights::DeviceWeights(ContextState& context, const Devices& selected, Index n,
                             const SplitOptions& options)
    : devices(context.ready(selected)) {
  if (options.weights.empty()) {
    weights.resize(devices.size());
    std::ranges::transform(devices, weights.begin(),
                           [&](Device* device) { return device->score(options.score); });
  } else {
    validate(n, options.granularity, options.weights);
    weights = valuesFor(devices, selected, options.weights, "weights");
    if (std::ranges::count(weights, 0.0) == std::ssize(weights))
      throwNoDevice("the GPUs that have a weight cannot be used" + whyUnusable(selected));
  }
  if (!options.capacities.empty())
    capacities = valuesFor(devices, selected, options.capacities, "capacities");
  if (options.bytesPerItem == 0) return;
  validate(n, options.granularity, weights);  // before any device is started
  std::vector<MemoryOfShare> memories(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (weights[i] > 0) memories[i] = {devices[i]->ordinal(), freeBytesForItems(*devices[i])};
  }
  capacities = limitByMemory(n, options, weights, capacities, memories);
}

Split DeviceWeights::split(std::span<const Range> ranges) const {
  std::vector<Share> shares(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) shares[i] = {devices[i]->id(), ranges[i]};
  return Split(std::move(shares));
}

std::size_t freeBytesForItems(Device& device) {
  device.warmUp();
  DeviceState::of(device).gpu.memoryPool.trim();
  return device.memory().freeBytes;
}

}  // namespace gpuctx::detail
