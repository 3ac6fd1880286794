#pragma once

// gpuctx over MPI. It is a library of its own, gpuctx-mpi.

#include <gpuctx/cluster.hpp>
#include <gpuctx/cluster_balancer.hpp>
#include <gpuctx/gpuctx.hpp>
