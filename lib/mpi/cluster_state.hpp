#pragma once

#include <gpuctx/cluster.hpp>

#include "core/errors.hpp"
#include "mpi/rank_binding.hpp"
#include "mpi/staging_buffers.hpp"

// Note [Hierarchical collectives]
// A sum, broadcast or gather first runs among a rank's own GPUs, so MPI handles only one copy per rank. If
// there are several nodes and some node has several ranks, the collective then runs within each node, and
// only the node's first rank, its leader, uses the network.

// Note [No MPI_IN_PLACE with a root]
// MPICH 4.0 and 4.1 crash when a root other than rank 0 passes MPI_IN_PLACE to MPI_Reduce. So gpuctx never
// passes it to a collective that has a root.

namespace gpuctx::detail {

/// The state that all copies of a Cluster share.
struct ClusterState {
  struct RankLocation {
    int node;  ///< the rank of the node's leader in `leaders`
    int rankOnNode;
  };

  ClusterState(std::vector<RankLocation> rankLocations, RankBinding rankBinding, bool cudaAware);

  CollectiveCall beginCall(const char* name) { return {name, all, workspace}; }

  void requireRoot(int root) const {
    if (root < 0 || root >= all.size)
      throwInvalid("the root is {}, but the ranks are 0 to {}", root, all.size - 1);
  }
  std::optional<int> nodeOf(std::optional<int> root) const {
    return root ? std::optional(locations[*root].node) : std::nullopt;
  }
  bool isOnThisNode(int rank) const { return locations[rank].node == locations[all.rank].node; }
  /// Whether this node's leader must forward a result that is meant for `root`, or for all ranks if there is
  /// none.
  bool leaderMustForward(std::optional<int> root) const {
    return !root || (isOnThisNode(*root) && locations[*root].rankOnNode > 0);
  }

  Communicator all;
  Communicator node;
  /// The first rank of each node. It is null on the other ranks.
  Communicator leaders;
  const std::vector<RankLocation> locations;
  const RankBinding binding;
  /// See Note [Hierarchical collectives].
  const bool isHierarchical;
  CollectiveCall::Workspace workspace;
  StagingBuffers staging;
  Index planCount = 0;
};

}  // namespace gpuctx::detail
