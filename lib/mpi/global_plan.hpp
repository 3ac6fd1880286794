#pragma once

#include "mpi/cluster_state.hpp"

namespace gpuctx::detail {

/// SplitOptions as they apply to the devices of all ranks.
struct GlobalPlan {
  /// Runs two collectives. `name` is the user's call, for error messages.
  GlobalPlan(ClusterState& cluster, const char* name, Index n, const SplitOptions& given);

  /// This rank's shares, given a range for every device of every rank.
  Split localSplit(std::span<const Range> ranges) const;

  struct LocalShare {
    int id;
    std::size_t globalIndex;
  };

  std::vector<LocalShare> shares;  ///< one per active device of this rank
  SplitOptions options;            ///< with a weight and a capacity for every device of every rank
  Index serialNumber = 0;          ///< equal on all ranks
  bool spansRanks = false;
};

}  // namespace gpuctx::detail
