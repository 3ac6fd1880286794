#pragma once

#include <gpuctx/device.hpp>

// Each probe exercises one part of a node, throws if the result is wrong, and returns a rate in FLOP/s or
// bytes/s. The rate is 0 if nothing was timed, as on the simulator.

namespace gpuctx::cli {

/// Creates the device's context, stream and handles.
double probeStart(Device& device);
/// Runs a GEMM with the cuBLAS handle, in float for `Score::fp32` and otherwise in double.
double probeDense(Device& device, Score precision);
/// Runs an SpMV with the cuSPARSE handle, without timing it.
double probeSparse(Device& device);
/// Copies within device memory, and counts both the bytes read and those written.
double probeMemory(Device& device);
/// Copies from or to pinned host memory.
double probeHostLink(Device& device, bool toDevice);
/// Copies from one GPU to another.
double probePeerLink(Device& from, Device& to);

}  // namespace gpuctx::cli
