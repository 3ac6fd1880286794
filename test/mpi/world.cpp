// The main function of a rank, and wrappers that check and count gpuctx's MPI calls.

#include "mpi/world.hpp"

#include <dlfcn.h>
#include <catch2/catch_session.hpp>
#include <cfenv>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "support/cuda.hpp"

namespace gpuctx::test {
namespace {

const std::thread::id mainThread = std::this_thread::get_id();
int collectives = 0;
int liveTypes = 0;
std::array<float, 64> madeUpMilliseconds{};

[[noreturn]] void abortWith(const char* what) {
  std::cerr << "gpuctx " << what << '\n';
  std::abort();
}

void watch(MPI_Comm communicator) {
  ++collectives;
  if (communicator == MPI_COMM_WORLD) abortWith("used the user's communicator");
  if (std::this_thread::get_id() != mainThread) abortWith("called MPI from another thread");
}

/// MPICH 4.0 crashes on MPI_IN_PLACE here if it was built for ch4, as Debian's is, but not for ch3, as
/// conda-forge's is.
void watchRoot(const void* from, MPI_Comm communicator) {
  watch(communicator);
  if (from == MPI_IN_PLACE) abortWith("passed MPI_IN_PLACE to a collective with a root");
}

bool isRefused(const char* why, const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).contains(why)) return true;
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
    std::cerr << "GPU " << device.id() << " was started by a rank that it was not assigned to\n";
    return false;
  }
  return true;
}

}  // namespace

CudaSupport cudaSupport;

const mpi::Cluster& world() {
  static const mpi::Cluster cluster(MPI_COMM_WORLD);  // it is destroyed after MPI_Finalize
  return cluster;
}

mpi::Cluster eachKindOfCluster() {
  const int kind = GENERATE(0, 1, 2);
  if (kind == 0) return world();
  if (kind == 1)
    return mpi::Cluster(MPI_COMM_WORLD, {.node = world().rank() % 3 == 1 ? 7 : 0, .cudaAware = false});
  return mpi::Cluster(MPI_COMM_WORLD, {.node = world().rank(), .cudaAware = simulated()});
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

#ifdef MPIX_GPU_SUPPORT_CUDA
int MPIX_GPU_query_support(int kind, int* supported) {
  ++gpuctx::test::cudaSupport.questions;
  *supported = kind == MPIX_GPU_SUPPORT_CUDA && gpuctx::test::cudaSupport.answer ? 1 : 0;
  return MPI_SUCCESS;
}

int MPIX_Query_cuda_support() { gpuctx::test::abortWith("called a function that asserts in MPICH 3.4"); }
#else
extern "C" int MPIX_Query_cuda_support() {
  ++gpuctx::test::cudaSupport.questions;
  return gpuctx::test::cudaSupport.answer ? 1 : 0;
}
#endif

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

int MPI_Reduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op operation, int root,
               MPI_Comm ranks) {
  gpuctx::test::watchRoot(from, ranks);
  return PMPI_Reduce(from, to, count, type, operation, root, ranks);
}

int MPI_Gatherv(const void* from, int sent, MPI_Datatype sentType, void* to, const int* counts,
                const int* starts, MPI_Datatype type, int root, MPI_Comm ranks) {
  gpuctx::test::watchRoot(from, ranks);
  return PMPI_Gatherv(from, sent, sentType, to, counts, starts, type, root, ranks);
}

int MPI_Type_commit(MPI_Datatype* type) {
  ++gpuctx::test::liveTypes;
  return PMPI_Type_commit(type);
}

int MPI_Type_free(MPI_Datatype* type) {
  --gpuctx::test::liveTypes;
  return PMPI_Type_free(type);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {
  using namespace gpuctx::test;
  bool passed = isRefused("before MPI_Init", [] { world(); });
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  // As in a program that is being debugged, so every test also shows that gpuctx raises none of these.
  if (simulated()) feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
  world();
  Catch::Session session;
  session.configData().rngSeed = 1;
  session.configData().defaultColourMode = Catch::ColourMode::None;
  session.configData().runOrder = Catch::TestRunOrder::Declared;
  passed = session.run(argc, argv) == 0 && passed;
  passed = touchedOnlyItsOwn() && passed;
  MPI_Finalize();
  if (liveTypes != 0) abortWith("left a datatype after MPI_Finalize");
  return isRefused("after MPI_Finalize", [] { world().split(1); }) && passed ? 0 : 1;
}
