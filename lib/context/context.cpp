// The members of GpuContext that list and select devices, and split items.

#include <gpuctx/context.hpp>

#include "context/device_weights.hpp"
#include "context/selection.hpp"
#include "split/divide.hpp"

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
int GpuContext::deviceCount() const { return static_cast<int>(state_.node().devices.size()); }
std::string GpuContext::whyNoDevices() const { return state_.node().whyEmpty; }
Version GpuContext::driverVersion() const { return versionFrom(cudaDriverGetVersion); }
Version GpuContext::runtimeVersion() const { return versionFrom(cudaRuntimeGetVersion); }
Device& GpuContext::device(int id) { return detail::deviceById(state_.node(), id); }
DeviceList GpuContext::devices() { return DeviceList(state_.node().devices); }

Device& GpuContext::current() {
  const detail::Node& node = state_.node();
  if (node.devices.empty()) detail::throwUnusable(node, {});
  return node.currentDevice();
}

Device& GpuContext::fastest(Score score) {
  const detail::Node& node = state_.node();
  std::vector<Device*> ranked = node.devices;
  std::ranges::sort(ranked, {},
                    [&](const Device* device) { return std::pair(-device->score(score), device->id()); });
  for (Device* device : ranked) {
    if (detail::provesUsable(*device, false)) return *device;
  }
  detail::throwUnusable(node, node.devices);
}

std::vector<std::vector<PeerLink>> GpuContext::peerMatrix() const {
  std::vector<std::vector<PeerLink>> matrix;
  for (const Device* from : state_.node().devices) {
    auto& row = matrix.emplace_back();
    for (const Device* to : state_.node().devices) row.push_back(from->peer(*to));
  }
  return matrix;
}

void GpuContext::setActiveGPUs(int count) { state_.select(detail::selectFirst(state_.node(), count)); }
void GpuContext::setActiveGPUs(std::span<const int> ids) {
  state_.select(detail::selectIds(state_.node(), ids));
}
void GpuContext::setActiveGPUs(std::string_view list) {
  state_.select(detail::selectListed(state_.node(), list));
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
  const detail::DeviceWeights active(state_, state_.selected(), n, options);
  return active.split(detail::divide(n, options, active.weights, active.capacities));
}

}  // namespace gpuctx
