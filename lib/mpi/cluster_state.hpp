#pragma once

#include <gpuctx/cluster.hpp>

#include "mpi/offers.hpp"
#include "mpi/rank_binding.hpp"
#include "mpi/staging_buffers.hpp"

// Note [Three levels]
// A rank's own GPUs do their part of a sum, broadcast or gather by the arrays' own calls, so one copy per
// rank meets MPI. Where a job has several nodes and one of them has several ranks, only a leader per node
// meets the network.

// Note [No root works in place]
// MPICH 4.0 and 4.1 crash when a root other than rank 0 passes MPI_IN_PLACE to MPI_Reduce. No collective with
// a root is given it.

namespace gpuctx::detail {

/// A global split's options, and this rank's part in it.
struct GlobalPlan {
  /// Counts the Cluster's plans, alike on all ranks.
  Index number = 0;
  bool spansRanks = false;
  /// With a weight for each device of each rank.
  SplitOptions options;
  /// The id of each active device of this rank, and its position among all.
  std::vector<std::pair<int, std::size_t>> mine;

  Split split(const auto& rangeAt) const {
    std::vector<Share> shares;
    shares.reserve(mine.size());
    for (const auto& [id, position] : mine) shares.push_back({id, rangeAt(position)});
    Split result(std::move(shares));
    result.spansRanks_ = spansRanks;
    return result;
  }
};

/// Where a rank lies among the nodes.
struct Place {
  int node;    ///< its leader's rank among the leaders
  int onNode;  ///< its rank there
};

/// All that a Cluster holds.
struct ClusterState {
  ClusterState(std::vector<Place> ofRanks, RankBinding dealt, bool twoLevels, bool cudaAware)
      : places(std::move(ofRanks)),
        binding(std::move(dealt)),
        offers(binding.gpus),
        hasTwoLevels(twoLevels),
        staging(cudaAware) {}

  CollectiveCall turn(const char* call) { return {call, assembly}; }
  /// Two collectives.
  GlobalPlan plan(const char* call, Index n, const SplitOptions& options);

  void requireRoot(int root) const {
    if (root < 0 || root >= all.size)
      throwInvalid("the root is {}, but the ranks are 0 to {}", root, all.size - 1);
  }
  std::optional<int> nodeOf(std::optional<int> root) const {
    return root ? std::optional(places[*root].node) : std::nullopt;
  }
  /// Whether a rank is on this node.
  bool isNear(int rank) const { return places[rank].node == places[all.rank].node; }
  /// Whether another rank of this node than its leader wants a result that goes to the root or, with none, to
  /// all.
  bool needsPassingOn(std::optional<int> root) const {
    return !root || (isNear(*root) && places[*root].onNode > 0);
  }

  Communicator all;
  Assembly assembly{all};
  Communicator node;
  /// The first rank of each node; none on the others.
  Communicator leaders;
  const std::vector<Place> places;
  const RankBinding binding;
  Offers offers;
  /// Whether there are several nodes, and one of them has several ranks.
  const bool hasTwoLevels;
  StagingBuffers staging;
  Index plansMade = 0;
};

}  // namespace gpuctx::detail
