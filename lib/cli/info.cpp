#include <gpuctx/context.hpp>

#include <fmt/ostream.h>
#include <fmt/ranges.h>
#include <set>

#include "cli/commands.hpp"
#include "cli/json.hpp"

namespace gpuctx::cli {
namespace {

std::string text(const auto& value) { return fmt::to_string(fmt::streamed(value)); }

Json describe(GpuContext& gpus, const Device& device) {
  Json peers = Json::array();
  for (const Device& other : gpus.devices()) {
    const PeerLink link = device.peer(other);
    peers.push_back({{"to", other.id()}, {"state", text(link.state)}, {"reason", orNull(link.reason)}});
  }
  const auto score = [&](Score kind) {
    return Json{{"peak", device.score(kind)}, {"estimate", device.scoreIsEstimate(kind)}};
  };
  return {
      {"id", device.id()},
      {"ordinal", device.ordinal()},
      {"uuid", device.uuid()},
      {"name", device.name()},
      {"slice", device.isSlice()},
      {"computeCapability", text(device.computeCapability())},
      {"sms", device.properties().multiProcessorCount},
      {"cores", device.cores()},
      {"clockHz", device.clockRate()},
      {"memoryBytes", device.properties().totalGlobalMem},
      {"scores",
       {{"fp32", score(Score::fp32)}, {"fp64", score(Score::fp64)}, {"bandwidth", score(Score::bandwidth)}}},
      {"usable", device.isUsable()},
      {"whyUnusable", orNull(device.whyUnusable())},
      {"peers", peers}};
}

void printJson(GpuContext& gpus) {
  Json devices = Json::array();
  for (const Device& device : gpus.devices()) devices.push_back(describe(gpus, device));
  print({{"driverVersion", text(gpus.driverVersion())},
         {"runtimeVersion", text(gpus.runtimeVersion())},
         {"simulated", isSimulated()},
         {"whyNoDevices", orNull(gpus.whyNoDevices())},
         {"active", gpus.activeGPUs()},
         {"devices", devices}});
}

void printDevices(GpuContext& gpus) {
  std::size_t width = 4;
  for (const Device& device : gpus.devices()) width = std::max(width, device.name().size());
  fmt::print("GPU  {:<{}}  {:>4}  {:>4}  {:>9}  {:>12}  {:>12}  {:>7}\n", "Name", width, "CC", "SMs",
             "Memory", "FP32 TFLOP/s", "FP64 TFLOP/s", "GB/s");
  bool hasEstimates = false;
  for (const Device& device : gpus.devices()) {
    const auto score = [&](Score kind, double unit, int digits) {
      hasEstimates = hasEstimates || device.scoreIsEstimate(kind);
      return fmt::format("{}{:.{}f}", device.scoreIsEstimate(kind) ? "~" : "", device.score(kind) / unit,
                         digits);
    };
    fmt::print("{:>3}  {:<{}}  {:>4}  {:>4}  {:>5.1f} GiB  {:>12}  {:>12}  {:>7}\n", device.id(),
               device.name(), width, text(device.computeCapability()),
               device.properties().multiProcessorCount,
               static_cast<double>(device.properties().totalGlobalMem) / (1 << 30),
               score(Score::fp32, 1e12, 1), score(Score::fp64, 1e12, 1), score(Score::bandwidth, 1e9, 0));
  }
  if (hasEstimates) fmt::print("~ marks an estimate.\n");
  for (const Device& device : gpus.devices()) {
    if (!device.isUsable()) fmt::print("GPU {} cannot be used: {}\n", device.id(), device.whyUnusable());
  }
}

void printPeers(GpuContext& gpus) {
  std::set<std::string> reasons;
  fmt::print("\nPeer links, from row to column (= same GPU, p possible, s staged through the host)\n   ");
  for (const Device& to : gpus.devices()) fmt::print("{:>3}", to.id());
  for (const Device& from : gpus.devices()) {
    fmt::print("\n{:>3}", from.id());
    for (const Device& to : gpus.devices()) {
      const PeerLink link = from.peer(to);
      fmt::print("{:>3}", link.state == PeerState::local ? '=' : text(link.state).front());
      if (link.state == PeerState::staged) reasons.insert(link.reason);
    }
  }
  fmt::print("\n");
  if (!reasons.empty()) fmt::print("Staged because {}.\n", fmt::join(reasons, ", or "));
}

}  // namespace

void info(bool json, bool verbose) {
  GpuContext& gpus = GpuContext::instance();
  if (json) return printJson(gpus);
  if (gpus.deviceCount() == 0) return fmt::print("No GPU: {}.\n", gpus.whyNoDevices());
  fmt::print("CUDA driver {}, runtime {}{}\n\n", text(gpus.driverVersion()), text(gpus.runtimeVersion()),
             isSimulated() ? ", simulated" : "");
  printDevices(gpus);
  if (gpus.deviceCount() > 1) printPeers(gpus);
  const std::vector<int> active = gpus.activeGPUs();
  fmt::print("\nActive: {}\n", active.empty() ? "none" : fmt::to_string(fmt::join(active, ",")));
  if (!verbose) return;
  for (const Device& device : gpus.devices()) fmt::print("\n{}", propertyTable(device));
}

}  // namespace gpuctx::cli
