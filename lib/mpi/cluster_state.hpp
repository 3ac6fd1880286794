#pragma once

#include <gpuctx/cluster.hpp>

#include "mpi/bind.hpp"
#include "mpi/offers.hpp"
#include "mpi/stages.hpp"

namespace gpuctx::detail {

/// A global split's options, and this rank's part in it.
struct GlobalPlan {
  /// With a weight for each device of each rank.
  SplitOptions options;
  /// The id of each active device of this rank, and its position among all.
  std::vector<std::pair<int, std::size_t>> mine;

  Split split(const auto& rangeAt) const {
    std::vector<Share> shares;
    shares.reserve(mine.size());
    for (const auto& [id, position] : mine) shares.push_back({id, rangeAt(position)});
    return Split(std::move(shares));
  }
};

/// Where a rank lies among the nodes.
struct Place {
  int node;    ///< its leader's rank among the leaders
  int onNode;  ///< its rank there
};

/// All that a Cluster holds.
struct ClusterState {
  ClusterState(MPI_Comm communicator, const mpi::ClusterOptions& options);

  Turn turn(const char* call) { return {call, all, busy}; }
  /// One collective.
  GlobalPlan plan(const char* call, Index n, const SplitOptions& options);

  const Communicator all;
  std::atomic<bool> busy = false;
  const Communicator node;
  /// The first rank of each node; none on the others.
  const Communicator leaders;
  const std::vector<Place> places;
  const std::vector<Bound> bound;
  Offers offers;
  /// Whether there are several nodes, and one of them has several ranks.
  const bool hasTwoLevels;
  Stages stages;
};

}  // namespace gpuctx::detail
