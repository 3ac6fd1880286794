// The global split: what this rank offers, and its shares of the result.

#include <gpuctx/detail/rank.hpp>

#include <cmath>
#include <limits>

#include "core/bytes.hpp"
#include "core/floating_point_scope.hpp"
#include "mpi/cluster_state.hpp"
#include "split/divide.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Fills in this rank's offers, and which of its devices are active.
class Offering {
 public:
  Offering(const ClusterState& cluster, GlobalPlan& plan)
      : cluster_(cluster), first_(cluster.offers.firstDevice(cluster.all.rank)), mine_(plan.mine) {
    const std::vector<int> active = GpuContext::instance().activeGPUs();
    const auto& dealt = cluster.binding.mine;
    for (auto next = dealt.begin(); const int id : active) {
      next = std::ranges::find(next, dealt.end(), id,
                               [](const RankBinding::Own& own) { return own.device->id(); });
      if (next == dealt.end()) {
        throwInvalid(
            "GPU {} is active, but was not dealt to this rank, or not in this order; choose GPUs before "
            "making the Cluster",
            id);
      }
      mine_.emplace_back(id, first_ + (next - dealt.begin()));
    }
  }

  void write(const SplitOptions& options, std::span<Offer> offers) const {
    for (std::size_t i = 0; i < mine_.size(); ++i) {
      const std::size_t own = mine_[i].second - first_;
      const auto [device, sharers] = cluster_.binding.mine[own];
      Offer& offer = offers[own];
      offer.weight = options.weights.empty() ? device->score(options.score) / sharers
                                             : entry(options.weights, i, "weights");
      if (!std::isfinite(offer.weight) || offer.weight < 0)
        throwInvalid("the weight of GPU {} is {}, but must be finite and not negative", device->id(),
                     offer.weight);
      if (!options.capacities.empty()) offer.capacity = entry(options.capacities, i, "capacities");
      requireNotNegative(offer.capacity, "a capacity");
      if (options.bytesPerItem > 0 && offer.weight > 0) offer.freeBytes = freeBytesForItems(*device);
    }
  }

 private:
  template <class T>
  T entry(const std::vector<T>& given, std::size_t i, const char* what) const {
    const int everyRanks = cluster_.offers.firstDevice(cluster_.all.size);
    if (given.size() == mine_.size()) return given[i];
    if (std::ssize(given) == everyRanks) return given[mine_[i].second];
    throwInvalid("{} {} given, but this rank has {} active GPUs, and all ranks were dealt {}", given.size(),
                 what, mine_.size(), everyRanks);
  }

  const ClusterState& cluster_;
  std::size_t first_;
  std::vector<std::pair<int, std::size_t>>& mine_;
};

}  // namespace

GlobalPlan ClusterState::plan(const char* call, Index n, const SplitOptions& options) {
  CollectiveCall now = turn(call);
  GlobalPlan result;
  result.spansRanks = all.size > 1;
  now.attempt([&] {
    std::vector<Offer> own(binding.mine.size(), {0, std::numeric_limits<Index>::max(), 0});
    Offering(*this, result).write(options, own);
    offers.write(all.rank, Heading::of(n, options, !result.mine.empty()), own);
  });
  now.agree();
  result.number = ++plansMade;
  checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INT64_T, offers.words.data(), offers.counts.data(),
                          offers.starts.data(), MPI_INT64_T, all.handle),
           "gathering a split");
  result.options = offers.resolve(call, options);
  return result;
}

}  // namespace detail

Split mpi::Cluster::split(Index n, const SplitOptions& options) const {
  const detail::FloatingPointScope noTraps;
  const detail::GlobalPlan plan = state().plan("split", n, options);
  std::vector<Index> ends(plan.options.weights.size());
  detail::divide(n, plan.options, plan.options.weights, plan.options.capacities, ends);
  return plan.split([&](std::size_t i) { return Range{i > 0 ? ends[i - 1] : 0, ends[i]}; });
}

}  // namespace gpuctx
