#include "context/plan.hpp"

#include <algorithm>
#include <map>

#include "context/selection.hpp"
#include "core/reject.hpp"
#include "device/device_state.hpp"
#include "split/divide.hpp"

namespace gpuctx::detail {
namespace {

/// An allocation is rounded up to whole pages, so the last of the free memory cannot be counted on.
constexpr std::size_t pageBytes = std::size_t{2} << 20;

}  // namespace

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
      reject("the GPUs that have a weight cannot be used{}", whyUnusable(selected));
    }
  }
  if (!options.capacities.empty()) {
    capacities.resize(devices.size());
    copyPerDevice<Index>(options.capacities, capacities, "capacities");
  }
  if (options.bytesPerItem > 0) limitByMemory(n, options);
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
    reject("{} {} given, but {} GPUs are active", given.size(), what, to.size());
  for (std::size_t i = 0; i < to.size(); ++i)
    to[i] = given[std::ranges::find(counted, devices[i]) - counted.begin()];
}

void Plan::limitByMemory(Index n, const SplitOptions& options) {
  // Slices of one GPU have one memory. It is read once they have all started, and they share it by what each
  // would take if there were enough.
  std::vector<Index> ends(weights.size());
  divide(n, options, weights, capacities, ends);
  const std::vector<Range> wanted = rangesFrom(ends);
  const auto claim = [&](std::size_t i) {
    return weights[i] > 0 ? static_cast<double>(wanted[i].size()) + 1e-3 : 0;
  };
  struct Memory {
    double claims = 0;
    std::size_t freeBytes = 0;
  };
  std::map<int, Memory> byGpu;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    devices[i]->warmUp();
    DeviceState::of(*devices[i]).gpu.trimPool();
    Memory& memory = byGpu[devices[i]->ordinal()];
    memory = {memory.claims + claim(i), devices[i]->memory().freeBytes};
  }
  std::vector<Index> fitting(weights.size(), 0);
  std::size_t freeBytes = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    const Memory& memory = byGpu[devices[i]->ordinal()];
    const auto bytes =
        static_cast<std::size_t>(static_cast<double>(memory.freeBytes) * (claim(i) / memory.claims));
    const std::size_t usable = (std::max(bytes, pageBytes) - pageBytes) / pageBytes * pageBytes;
    freeBytes += usable;
    fitting[i] = static_cast<Index>(usable / options.bytesPerItem);
  }
  if (const Index room = mostThatFits(n, 1, weights, fitting); room < n) {
    __extension__ const auto needed = static_cast<unsigned __int128>(n) * options.bytesPerItem;
    reject("{} items of {} bytes need {} bytes, but the active GPUs have {} bytes free, room for {} items", n,
           options.bytesPerItem, needed, freeBytes, room);
  }
  for (std::size_t i = 0; i < capacities.size(); ++i) fitting[i] = std::min(fitting[i], capacities[i]);
  capacities = std::move(fitting);
}

}  // namespace gpuctx::detail
