// The start and the end of a rank, and a watch on what gpuctx asks of MPI.

#include "mpi/world.hpp"

#include <dlfcn.h>
#include <catch2/catch_session.hpp>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "support/cuda.hpp"

namespace gpuctx::test {
namespace {

const std::thread::id mainThread = std::this_thread::get_id();
int collectives = 0;
std::array<float, 64> madeUpMilliseconds{};

void watch(MPI_Comm communicator) {
  ++collectives;
  if (communicator != MPI_COMM_WORLD && std::this_thread::get_id() == mainThread) return;
  std::cerr << "gpuctx used the user's communicator, or called MPI from another thread\n";
  std::abort();
}

bool isRefused(const char* why, const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(why) != std::string_view::npos) return true;
  }
  std::cerr << "no error said: " << why << '\n';
  return false;
}

/// Of the GPUs that this rank sees, only its own may have been started.
bool touchedOnlyItsOwn() {
  GpuContext& gpus = GpuContext::instance();
  const std::vector<int> mine = gpus.activeGPUs();
  for (const Device& device : gpus.devices()) {
    if (std::ranges::count(mine, device.id()) > 0 || !hasContext(device.ordinal())) continue;
    std::cerr << "GPU " << device.id() << " was started by a rank that was not dealt it\n";
    return false;
  }
  return true;
}

}  // namespace

const mpi::Cluster& world() {
  static const mpi::Cluster cluster(MPI_COMM_WORLD);  // it ends after MPI_Finalize
  return cluster;
}

mpi::Cluster eachKindOfCluster() {
  const int kind = GENERATE(0, 1, 2);
  if (kind == 0) return world();
  if (kind == 1)
    return mpi::Cluster(MPI_COMM_WORLD, {.node = world().rank() % 3 == 1 ? 7 : 0, .cudaAware = false});
  if (!simulated()) return mpi::Cluster(MPI_COMM_WORLD, {.node = world().rank()});
  return mpi::Cluster(MPI_COMM_WORLD, {.cudaAware = true});
}

void takeTime(const Device& device, std::chrono::microseconds time) {
  if (!simulated()) return std::this_thread::sleep_for(time);
  madeUpMilliseconds[device.id()] = static_cast<float>(time.count()) / 1000;
}

int collectivesSoFar() { return collectives; }

}  // namespace gpuctx::test

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const auto next =
      reinterpret_cast<decltype(&cudaEventElapsedTime)>(dlsym(RTLD_NEXT, "cudaEventElapsedTime"));
  const cudaError_t status = next(ms, start, end);
  if (gpuctx::test::simulated())
    *ms = gpuctx::test::madeUpMilliseconds[gpuctx::GpuContext::instance().current().id()];
  return status;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm ranks) {
  gpuctx::test::watch(ranks);
  return PMPI_Allreduce(from, to, count, type, operation, ranks);
}

int MPI_Allgather(const void* from, int sent, MPI_Datatype sentType, void* to, int count, MPI_Datatype type,
                  MPI_Comm ranks) {
  gpuctx::test::watch(ranks);
  return PMPI_Allgather(from, sent, sentType, to, count, type, ranks);
}

int MPI_Allgatherv(const void* from, int sent, MPI_Datatype sentType, void* to, const int* counts,
                   const int* starts, MPI_Datatype type, MPI_Comm ranks) {
  gpuctx::test::watch(ranks);
  return PMPI_Allgatherv(from, sent, sentType, to, counts, starts, type, ranks);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm ranks) {
  gpuctx::test::watch(ranks);
  return PMPI_Bcast(data, count, type, root, ranks);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {
  using namespace gpuctx::test;
  bool passed = isRefused("before MPI_Init", [] { world(); });
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  world();
  Catch::Session session;
  session.configData().rngSeed = 1;
  session.configData().defaultColourMode = Catch::ColourMode::None;
  session.configData().runOrder = Catch::TestRunOrder::Declared;
  passed = session.run(argc, argv) == 0 && passed;
  passed = touchedOnlyItsOwn() && passed;
  MPI_Finalize();
  return isRefused("after MPI_Finalize", [] { world().split(1); }) && passed ? 0 : 1;
}
