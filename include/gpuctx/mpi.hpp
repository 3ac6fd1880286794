#pragma once

/// @file
/// Everything in gpuctx.hpp, plus splits, runs and arrays over the GPUs of several MPI ranks. Link against
/// gpuctx-mpi.

#include <gpuctx/cluster.hpp>
#include <gpuctx/cluster_balancer.hpp>
#include <gpuctx/gpuctx.hpp>
