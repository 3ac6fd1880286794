#include "mpi/bind.hpp"

#include <gpuctx/context.hpp>
#include <gpuctx/rank.hpp>

#include <algorithm>
#include <array>
#include <map>

#include "split/binding.hpp"

namespace gpuctx::detail {
namespace {

using Uuid = std::array<char, sizeof(cudaUUID_t)>;

/// A GPU as one rank sees it.
struct Sighting {
  std::array<int, 3> bus;
  Uuid uuid;
  int exclusive;

  auto operator<=>(const Sighting&) const = default;
};

Sighting sightingOf(const Device& device) {
  const cudaDeviceProp& facts = device.properties();
  return {{facts.pciDomainID, facts.pciBusID, facts.pciDeviceID},
          std::to_array(facts.uuid.bytes),
          isExclusive(device) ? 1 : 0};
}

/// The GPUs of a node are numbered along the bus, as CPUs and network cards tend to be.
struct Node {
  explicit Node(const std::vector<std::vector<Sighting>>& lists) : seen(lists.size()) {
    std::vector<std::pair<Sighting, std::size_t>> sightings;
    for (std::size_t rank = 0; rank < lists.size(); ++rank) {
      for (const Sighting& sighting : lists[rank]) sightings.emplace_back(sighting, rank);
    }
    std::ranges::sort(sightings);
    for (const auto& [sighting, rank] : sightings) {
      const auto [entry, isNew] = numbers.try_emplace(sighting.uuid, static_cast<int>(numbers.size()));
      if (isNew) exclusive.push_back(sighting.exclusive != 0);
      // Slices of one GPU go together.
      if (std::ranges::count(seen[rank], entry->second) == 0) seen[rank].push_back(entry->second);
    }
  }

  std::map<Uuid, int> numbers;
  std::vector<bool> exclusive;
  std::vector<std::vector<int>> seen;
};

}  // namespace

std::vector<Bound> bindToGpus(Turn turn, const Communicator& node, int nodeNumber) {
  std::vector<Device*> candidates;
  std::vector<Sighting> sightings;
  turn.attempt([&] {
    for (Device& device : GpuContext::instance().activeDevices()) {
      candidates.push_back(&device);
      sightings.push_back(sightingOf(device));
    }
  });
  turn.agree();
  const Node found(node.gatherLists(sightings));
  const std::vector<std::vector<int>> dealt = bindRanks(found.seen, found.exclusive);

  std::vector<Bound> mine;
  std::vector<Device*> devices;
  for (Device* device : candidates) {
    const int gpu = found.numbers.at(sightingOf(*device).uuid);
    const auto has = [&](const std::vector<int>& gpus) { return std::ranges::binary_search(gpus, gpu); };
    if (!has(dealt[node.rank])) continue;
    mine.push_back(
        {device, static_cast<int>(std::ranges::count_if(dealt, has)), Index{nodeNumber} << 32 | gpu});
    devices.push_back(device);
  }
  keepActive(devices);
  std::erase_if(mine, [](const Bound& bound) { return !bound.device->isUsable(); });
  return mine;
}

}  // namespace gpuctx::detail
