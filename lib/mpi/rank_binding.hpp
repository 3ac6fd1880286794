#pragma once

#include <gpuctx/device.hpp>

#include <vector>

#include "mpi/collective_call.hpp"

namespace gpuctx::detail {

/// Which devices the ranks have.
struct RankBinding {
  struct Own {
    Device* device;
    int sharers;  ///< the ranks that use its GPU
  };
  std::vector<Own> mine;
  /// For each rank, a number for the GPU of each of its devices.
  std::vector<std::vector<Index>> gpus;
  /// Whether this rank sees all the GPUs of its node's ranks.
  bool seesNode = false;
};

/// Collective: deals the node's GPUs, and makes this rank's the active ones. It may leave a failure in the
/// turn.
RankBinding bindToGpus(CollectiveCall& turn, const Communicator& all, const Communicator& node);

}  // namespace gpuctx::detail
