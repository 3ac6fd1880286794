#include "mpi/rank_binding.hpp"

#include <gpuctx/context.hpp>
#include <gpuctx/detail/rank.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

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

/// Every rank's list. It may leave a failure in the turn.
template <class T>
std::vector<std::vector<T>> gatherLists(CollectiveCall& turn, const Communicator& ranks,
                                        const std::vector<T>& mine) {
  const std::vector<int> bytes = turn.gather(ranks, static_cast<int>(mine.size() * sizeof(T)));
  std::vector<int> starts;
  std::vector<T> all;
  turn.attempt([&] {
    starts.resize(ranks.size + 1);
    std::partial_sum(bytes.begin(), bytes.end(), starts.begin() + 1);
    all.resize(starts.back() / sizeof(T) + 1);
  });
  turn.throwIfAnyFailed();
  checkMpi(MPI_Allgatherv(mine.data(), bytes[ranks.rank], MPI_BYTE, all.data(), bytes.data(), starts.data(),
                          MPI_BYTE, ranks.handle),
           "gathering");
  std::vector<std::vector<T>> lists;
  turn.attempt([&] {
    for (int r = 0; r < ranks.size; ++r)
      lists.emplace_back(&all[starts[r] / sizeof(T)], &all[starts[r + 1] / sizeof(T)]);
  });
  return lists;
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
      if (isNew) exclusive.push_back(false);
      // One rank may be a client of MPS, and another not.
      if (sighting.exclusive != 0) exclusive[entry->second] = true;
      // Slices of one GPU go together.
      if (!std::ranges::contains(seen[rank], entry->second)) seen[rank].push_back(entry->second);
    }
  }

  bool isSeenBy(const DeviceList& devices) const {
    return std::ranges::all_of(numbers, [&](const auto& gpu) {
      return std::ranges::any_of(devices,
                                 [&](const Device& own) { return sightingOf(own).uuid == gpu.first; });
    });
  }

  std::map<Uuid, int> numbers;
  std::vector<bool> exclusive;
  std::vector<std::vector<int>> seen;
};

/// Over all ranks, since a node may have been taken for several, as with a container per rank.
void countUses(const std::vector<std::vector<Uuid>>& ofRanks, const DeviceList& devices,
               RankBinding& binding) {
  struct Use {
    Index number;
    int ranks = 0;
  };
  std::map<Uuid, Use> uses;
  for (const std::vector<Uuid>& uuids : ofRanks) {
    std::vector<Index>& numbers = binding.gpus.emplace_back();
    for (const Uuid& uuid : uuids) {
      Use& use = uses.try_emplace(uuid, std::ssize(uses)).first->second;
      if (!std::ranges::contains(numbers, use.number)) ++use.ranks;
      numbers.push_back(use.number);
    }
  }
  for (Device& device : devices) binding.mine.push_back({&device, uses.at(sightingOf(device).uuid).ranks});
}

}  // namespace

RankBinding bindToGpus(CollectiveCall& turn, const Communicator& all, const Communicator& node) {
  const auto active = [] { return GpuContext::instance().activeDevices(); };
  std::vector<Sighting> sightings;
  turn.attempt([&] { std::ranges::transform(active(), std::back_inserter(sightings), sightingOf); });
  const auto ofNode = gatherLists(turn, node, sightings);

  RankBinding binding;
  std::vector<Device*> kept;
  turn.attempt([&] {
    const Node found(ofNode);
    binding.seesNode = found.isSeenBy(GpuContext::instance().devices());
    const std::vector<int> dealt = bindRanks(found.seen, found.exclusive)[node.rank];
    for (Device& device : active()) {
      if (std::ranges::binary_search(dealt, found.numbers.at(sightingOf(device).uuid)))
        kept.push_back(&device);
    }
  });
  turn.throwIfAnyFailed();

  std::vector<Uuid> own;
  turn.attempt([&] {
    keepActive(kept);
    for (const Device& device : active()) own.push_back(sightingOf(device).uuid);
  });
  const auto ofAll = gatherLists(turn, all, own);
  turn.attempt([&] { countUses(ofAll, active(), binding); });
  return binding;
}

}  // namespace gpuctx::detail
