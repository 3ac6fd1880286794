// The context's devices, its active set, and its splits.

#include <gpuctx/context.hpp>

#include "context/device_weights.hpp"
#include "context/selection.hpp"
#include "split/divide.hpp"
#include "thread/process.hpp"

namespace gpuctx {
namespace {

Version versionFrom(cudaError_t (*read)(int*)) {
  int version = 0;
  detail::clearLastError(read(&version));
  return {version / 1000, version % 1000 / 10};
}

}  // namespace

GpuContext::GpuContext() : state_(detail::ContextState::instance()) {}

GpuContext& GpuContext::instance() {
  static auto& context = *new GpuContext;
  return context;
}

void GpuContext::setSlices(std::span<const int> smCounts) { state_.setSlices(smCounts); }
int GpuContext::deviceCount() const { return static_cast<int>(state_.inventory().devices.size()); }
std::string GpuContext::whyNoDevices() const { return state_.inventory().whyEmpty; }
Version GpuContext::driverVersion() const { return versionFrom(cudaDriverGetVersion); }
Version GpuContext::runtimeVersion() const { return versionFrom(cudaRuntimeGetVersion); }
Device& GpuContext::device(int id) { return detail::deviceById(state_.inventory(), id); }
DeviceList GpuContext::devices() { return DeviceList(state_.inventory().devices); }

Device& GpuContext::current() {
  const detail::Inventory& inventory = state_.inventory();
  if (inventory.devices.empty()) detail::throwUnusable(inventory, {});
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "reading the current device");
  Device* last = detail::thisThread.device;
  return last && last->ordinal() == ordinal
             ? *last
             : **std::ranges::find(inventory.devices, ordinal, &Device::ordinal);
}

Device& GpuContext::fastest(Score score) {
  const detail::Inventory& inventory = state_.inventory();
  std::vector<Device*> ranked = inventory.devices;
  std::ranges::sort(ranked, {},
                    [&](const Device* device) { return std::pair(-device->score(score), device->id()); });
  for (Device* device : ranked) {
    if (detail::provesUsable(*device, false)) return *device;
  }
  detail::throwUnusable(inventory, inventory.devices);
}

std::vector<std::vector<PeerLink>> GpuContext::peerMatrix() const {
  std::vector<std::vector<PeerLink>> matrix;
  for (const Device* from : state_.inventory().devices) {
    auto& row = matrix.emplace_back();
    for (const Device* to : state_.inventory().devices) row.push_back(from->peer(*to));
  }
  return matrix;
}

void GpuContext::setActiveGPUs(int count) { state_.select(detail::selectFirst(state_.inventory(), count)); }
void GpuContext::setActiveGPUs(std::span<const int> ids) {
  state_.select(detail::selectIds(state_.inventory(), ids));
}
void GpuContext::setActiveGPUs(std::string_view list) {
  state_.select(detail::selectListed(state_.inventory(), list));
}

DeviceList GpuContext::activeDevices() {
  std::vector<Device*> devices = state_.selected();
  std::erase_if(devices, [](const Device* device) { return !device->isUsable(); });
  return DeviceList(std::move(devices));
}

std::vector<int> GpuContext::activeGPUs() const {
  std::vector<int> ids;
  for (const Device& device : instance().activeDevices()) ids.push_back(device.id());
  return ids;
}

DeviceList GpuContext::readyDevices() { return DeviceList(state_.readyOrNone()); }

Split GpuContext::split(Index n, const SplitOptions& options) {
  const detail::Plan plan(n, options);
  std::vector<Index> ends(plan.weights.size());
  detail::divide(n, options, plan.weights, plan.capacities, ends);
  return plan.split([&](std::size_t i) { return Range{i > 0 ? ends[i - 1] : 0, ends[i]}; });
}

}  // namespace gpuctx
