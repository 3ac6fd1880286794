#include "mpi/global_plan.hpp"

#include <gpuctx/detail/rank.hpp>

#include <bit>
#include <cmath>
#include <limits>

#include "core/bytes.hpp"
#include "core/floating_point_scope.hpp"
#include "split/memory_limit.hpp"

namespace gpuctx::detail {
namespace {

/// What a rank reports about one of its devices. The defaults describe an inactive device.
struct DeviceInfo {
  double weight = 0;
  Index capacity = std::numeric_limits<Index>::max();
  MemoryOfShare memory;
  int rank = 0;
  bool isActive = false;
  bool weightIsGiven = false;
};

/// A hash of the options that are not compared one by one.
Index hashOf(Index n, const SplitOptions& options) {
  std::uint64_t hash = 0;
  const auto add = [&](auto word) {
    hash = (std::rotl(hash, 5) ^ std::bit_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15;
  };
  add(static_cast<Index>(options.score));
  add(options.bytesPerItem);
  add(options.costs.size());
  add(options.runningCosts.size());
  std::ranges::for_each(options.costs, add);
  // A split reads a running total only at the ends of granules.
  const Index items = std::min(n, std::ssize(options.runningCosts) - 1);
  for (Range granule; options.granularity > 0 && granule.end < items;) {
    granule = {granule.end, granule.end + std::min(options.granularity, items - granule.end)};
    add(options.runningCosts.cost(granule));
  }
  return static_cast<Index>(hash);
}

std::vector<GlobalPlan::LocalShare> activeShares(const RankBinding& binding) {
  std::vector<GlobalPlan::LocalShare> shares;
  for (std::size_t i = 0; const int id : GpuContext::instance().activeGPUs()) {
    while (i < binding.local.size() && binding.local[i].device->id() != id) ++i;
    if (i == binding.local.size()) {
      throwInvalid(
          "GPU {} is active, but was not assigned to this rank, or not in this order; choose GPUs before "
          "creating the Cluster",
          id);
    }
    shares.push_back({id, binding.firstLocal + i});
  }
  return shares;
}

/// Fills in the entries of `devices` that belong to this rank's active devices.
void describeDevices(const ClusterState& cluster, std::span<const GlobalPlan::LocalShare> shares,
                     const SplitOptions& given, std::span<DeviceInfo> devices) {
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const auto entryOf = [&](const auto& list, const char* what) {
      if (list.size() == shares.size()) return list[i];
      if (list.size() == devices.size()) return list[shares[i].globalIndex];
      throwInvalid("{} {} given, but this rank has {} active GPUs and the Cluster has {} devices",
                   list.size(), what, shares.size(), devices.size());
    };
    const auto [device, gpu, ranksOnGpu] =
        cluster.binding.local[shares[i].globalIndex - cluster.binding.firstLocal];
    DeviceInfo& info = devices[shares[i].globalIndex];
    info = {.memory = {gpu, 0},
            .rank = cluster.all.rank,
            .isActive = true,
            .weightIsGiven = !given.weights.empty()};
    info.weight =
        info.weightIsGiven ? entryOf(given.weights, "weights") : device->score(given.score) / ranksOnGpu;
    if (!std::isfinite(info.weight) || info.weight < 0)
      throwInvalid("the weight of GPU {} is {}, but must be finite and not negative", device->id(),
                   info.weight);
    if (!given.capacities.empty()) info.capacity = entryOf(given.capacities, "capacities");
    requireNotNegative(info.capacity, "a capacity");
    if (given.bytesPerItem > 0 && info.weight > 0) info.memory.freeBytes = freeBytesForItems(*device);
  }
}

/// Some device must be active, and either all active devices or none must have been given a weight.
void requireComparableWeights(const char* name, std::span<const DeviceInfo> devices, int rankCount) {
  const auto first = std::ranges::find_if(devices, &DeviceInfo::isActive);
  if (first == devices.end())
    throwInvalid("{} needs a GPU, but none of the {} ranks has a usable one", name, rankCount);
  for (const DeviceInfo& other : devices) {
    if (!other.isActive || other.weightIsGiven == first->weightIsGiven) continue;
    throwInvalid("in {}, rank {} gives weights, but rank {} gives none", name,
                 other.weightIsGiven ? other.rank : first->rank,
                 other.weightIsGiven ? first->rank : other.rank);
  }
}

}  // namespace

GlobalPlan::GlobalPlan(ClusterState& cluster, const char* name, Index n, const SplitOptions& given)
    : spansRanks(cluster.all.size > 1) {
  const FloatingPointScope noTraps;
  CollectiveCall call = cluster.beginCall(name);
  std::vector<DeviceInfo> devices;
  Communicator::Layout layout;
  call.attempt([&] {
    shares = activeShares(cluster.binding);
    devices.resize(cluster.binding.deviceCount);
    describeDevices(cluster, shares, given, devices);
    layout = {cluster.binding.deviceCounts, sizeof(DeviceInfo)};
  });
  call.agree({{"n", n},
              {"the granularity", given.granularity},
              {"costs, score or bytesPerItem", hashOf(n, given), true}});
  serialNumber = ++cluster.planCount;
  if (!devices.empty()) cluster.all.allGather(devices.data(), layout);
  requireComparableWeights(name, devices, cluster.all.size);

  options = {.granularity = given.granularity,
             .costs = given.costs,
             .runningCosts = given.runningCosts,
             .bytesPerItem = given.bytesPerItem};
  std::vector<MemoryOfShare> memories;
  for (const DeviceInfo& device : devices) {
    options.weights.push_back(device.weight);
    options.capacities.push_back(device.capacity);
    memories.push_back(device.memory);
  }
  if (options.bytesPerItem > 0)
    options.capacities = limitByMemory(n, options, options.weights, options.capacities, memories);
}

Split GlobalPlan::localSplit(std::span<const Range> ranges) const {
  std::vector<Share> local;
  local.reserve(shares.size());
  for (const auto [id, globalIndex] : shares) local.push_back({id, ranges[globalIndex]});
  Split split(std::move(local));
  split.spansRanks_ = spansRanks;
  return split;
}

}  // namespace gpuctx::detail
