#pragma once

/// @file
/// The header that most programs include: devices, splits, runs, buffers, arrays and streaming. Linear
/// algebra is in linalg.hpp, run-time compilation in jit.hpp, and MPI support in mpi.hpp.

#include <gpuctx/balancer.hpp>
#include <gpuctx/buffer.hpp>
#include <gpuctx/check.hpp>
#include <gpuctx/context.hpp>
#include <gpuctx/copy.hpp>
#include <gpuctx/per_device.hpp>
#include <gpuctx/progress_bar.hpp>
#include <gpuctx/replicated_array.hpp>
#include <gpuctx/spread_array.hpp>
#include <gpuctx/streaming.hpp>
