#pragma once

#include <gpuctx/device.hpp>

#include <vector>

#include "mpi/collective_call.hpp"

namespace gpuctx::detail {

/// The devices that were assigned to the ranks. They are numbered globally, in rank order.
struct RankBinding {
  struct LocalDevice {
    Device* device;
    Index gpu;       ///< identifies its physical GPU on all ranks
    int ranksOnGpu;  ///< the number of ranks that use that GPU
  };

  std::vector<LocalDevice> local;  ///< this rank's devices
  int firstLocal = 0;              ///< the global number of `local[0]`
  std::vector<int> deviceCounts;   ///< by rank
  int deviceCount = 0;
  /// Whether all GPUs of the ranks on this node are visible to this rank.
  bool seesAllNodeGpus = false;
};

/// Collective. Assigns the node's GPUs to its ranks, and leaves only this rank's GPUs active. A failure in
/// the last step stays in `call` for its next check.
RankBinding bindToGpus(CollectiveCall& call, const Communicator& all, const Communicator& node);

}  // namespace gpuctx::detail
