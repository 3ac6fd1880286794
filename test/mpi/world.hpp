#pragma once

#include <gpuctx/mpi.hpp>

#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <numeric>

#include "support/errors.hpp"

// Every rank runs every test. A test uses CHECK alone, since a rank that left early would hang the others.

namespace gpuctx::test {

/// Created before the first test, when all GPUs were active.
const mpi::Cluster& world();

/// Generates three Clusters: the world itself, two nodes with interleaved ranks, and one node per rank. On
/// the simulator, whose device memory is host memory, the last one treats MPI as CUDA-aware.
mpi::Cluster eachKindOfCluster();

/// Makes a body take this long. It sleeps on a real GPU, and sets the events' elapsed time on the simulator.
void takeTime(const Device& device, std::chrono::microseconds time);

/// How many collectives gpuctx has called.
int collectivesSoFar();

/// MPI's answer to the query for CUDA support, and the number of queries so far.
struct CudaSupport {
  bool answer = false;
  int questions = 0;
};
extern CudaSupport cudaSupport;

/// Concatenates the values of all ranks, without using gpuctx's collectives.
template <class T>
std::vector<T> ofAllRanks(const std::vector<T>& mine) {
  const int bytes = static_cast<int>(mine.size() * sizeof(T));
  std::vector<int> counts(world().size());
  PMPI_Allgather(&bytes, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::vector<int> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  std::vector<T> all((starts.back() + counts.back()) / sizeof(T));
  PMPI_Allgatherv(mine.data(), bytes, MPI_BYTE, all.data(), counts.data(), starts.data(), MPI_BYTE,
                  MPI_COMM_WORLD);
  return all;
}

inline std::vector<Range> rangesOfAllRanks(const Split& split) {
  std::vector<Range> mine(split.size());
  std::ranges::transform(split, mine.begin(), &Share::range);
  return ofAllRanks(mine);
}

inline std::size_t myDevices() { return GpuContext::instance().activeGPUs().size(); }

/// The last rank that has a GPU.
inline int lastWithGpu() { return ofAllRanks(std::vector(myDevices(), world().rank())).back(); }

inline std::string onRank(int rank) { return "on rank " + std::to_string(rank); }

}  // namespace gpuctx::test
