#include "mpi/rank_binding.hpp"

#include <gpuctx/context.hpp>
#include <gpuctx/detail/rank.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "split/binding.hpp"

namespace gpuctx::detail {
namespace {

using Uuid = std::array<char, sizeof(cudaUUID_t)>;

Uuid uuidOf(const Device& device) { return std::to_array(device.properties().uuid.bytes); }

/// An active device, as its rank reports it to the others.
struct ActiveDevice {
  std::array<int, 3> pciAddress;
  Uuid uuid;
  int rank;
  bool exclusive;

  auto operator<=>(const ActiveDevice&) const = default;
};

/// Collective. Returns the active devices of all `ranks` in rank order, and sets each rank's count.
std::vector<ActiveDevice> gatherActiveDevices(CollectiveCall& call, const Communicator& ranks,
                                              std::vector<int>& counts) {
  std::vector<ActiveDevice> own;
  call.attempt([&] {
    for (const Device& device : GpuContext::instance().activeDevices()) {
      const cudaDeviceProp& properties = device.properties();
      const std::array pciAddress{properties.pciDomainID, properties.pciBusID, properties.pciDeviceID};
      own.push_back({pciAddress, uuidOf(device), ranks.rank, isExclusive(device)});
    }
    counts.assign(ranks.size, static_cast<int>(own.size()));
  });
  call.throwIfAnyFailed();
  ranks.allGather(counts.data(), sizeof(int));

  std::vector<ActiveDevice> devices;
  Communicator::Layout layout;
  call.attempt([&] {
    layout = {counts, sizeof(ActiveDevice)};
    devices.resize(std::reduce(counts.begin(), counts.end()));
    std::ranges::copy(own, devices.begin() + std::reduce(counts.begin(), counts.begin() + ranks.rank));
  });
  call.throwIfAnyFailed();
  if (!devices.empty()) ranks.allGather(devices.data(), layout);
  return devices;
}

/// Returns the devices that this rank keeps, given the active devices of all ranks on its node.
std::vector<Device*> chooseDevices(std::vector<ActiveDevice> devices, const Communicator& node) {
  // GPUs are numbered in PCI order, because CPUs and network cards usually are too.
  std::ranges::sort(devices);
  std::map<Uuid, int> numbers;
  std::vector<bool> exclusive;
  std::vector<std::vector<int>> visible(node.size);
  for (const ActiveDevice& device : devices) {
    const int gpu = numbers.try_emplace(device.uuid, static_cast<int>(numbers.size())).first->second;
    exclusive.resize(numbers.size());
    // The ranks can disagree, because one may be an MPS client and another not.
    if (device.exclusive) exclusive[gpu] = true;
    // The slices of a GPU are assigned together.
    if (!std::ranges::contains(visible[device.rank], gpu)) visible[device.rank].push_back(gpu);
  }
  const std::vector<int> assigned = bindRanks(visible, exclusive)[node.rank];
  std::vector<Device*> chosen;
  for (Device& device : GpuContext::instance().activeDevices()) {
    if (std::ranges::contains(assigned, numbers.at(uuidOf(device)))) chosen.push_back(&device);
  }
  return chosen;
}

bool isVisibleHere(const ActiveDevice& other) {
  return std::ranges::contains(GpuContext::instance().devices(), other.uuid, uuidOf);
}

}  // namespace

RankBinding bindToGpus(CollectiveCall& call, const Communicator& all, const Communicator& node) {
  RankBinding binding;
  std::vector<int> countsOnNode;
  const std::vector<ActiveDevice> onNode = gatherActiveDevices(call, node, countsOnNode);
  std::vector<Device*> chosen;
  call.attempt([&] {
    binding.seesAllNodeGpus = std::ranges::all_of(onNode, isVisibleHere);
    chosen = chooseDevices(onNode, node);
  });
  call.throwIfAnyFailed();
  call.attempt([&] { keepActive(chosen); });

  // Sharing is counted over all ranks, because one node can look like several, as with a container per rank.
  const std::vector<ActiveDevice> bound = gatherActiveDevices(call, all, binding.deviceCounts);
  binding.deviceCount = static_cast<int>(bound.size());
  binding.firstLocal = std::reduce(binding.deviceCounts.begin(), binding.deviceCounts.begin() + all.rank);
  call.attempt([&] {
    for (Device& device : GpuContext::instance().activeDevices()) {
      const Uuid uuid = uuidOf(device);
      std::set<int> ranks;
      for (const ActiveDevice& other : bound) {
        if (other.uuid == uuid) ranks.insert(other.rank);
      }
      const Index gpu = std::ranges::find(bound, uuid, &ActiveDevice::uuid) - bound.begin();
      binding.local.push_back({&device, gpu, static_cast<int>(ranks.size())});
    }
  });
  return binding;
}

}  // namespace gpuctx::detail
