#pragma once

#include <gpuctx/device.hpp>

// Each of these puts one part of a node to work, throws if the result is wrong, and returns a rate in FLOP/s
// or bytes/s. On the simulator the work is small, and the rate is 0.

namespace gpuctx::cli {

/// A product on the cuBLAS handle, in the precision of the score.
double probeDense(Device& device, Score precision);
/// A product on the cuSPARSE handle, which is not timed.
void probeSparse(Device& device);
/// Bytes read and written.
double probeMemory(Device& device);
/// With pinned memory.
double probeHostLink(Device& device, bool upward);
double probePeerLink(Device& from, Device& to);

}  // namespace gpuctx::cli
