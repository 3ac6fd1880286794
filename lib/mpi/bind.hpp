#pragma once

#include <gpuctx/device.hpp>

#include <vector>

#include "mpi/ranks.hpp"

namespace gpuctx::detail {

/// A device of this rank.
struct Bound {
  Device* device;
  int sharers;  ///< the ranks that use its GPU
  Index gpu;    ///< tells its GPU from all others of the job
};

/// Collective: deals the node's GPUs, and makes this rank's the active ones. If it throws, no rank's active
/// set has changed.
std::vector<Bound> bindToGpus(Turn turn, const Communicator& node, int nodeNumber);

}  // namespace gpuctx::detail
