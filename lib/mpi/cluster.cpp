// Creating a Cluster, and the calls that run the user's code.

#include <dlfcn.h>

#include "core/bytes.hpp"
#include "core/floating_point_scope.hpp"
#include "mpi/cluster_state.hpp"
#include "mpi/global_plan.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// MPI has no standard query for this.
bool mpiIsCudaAware() {
  // MPICH and its derivatives also have MPIX_Query_cuda_support, but before version 4 it fails an assertion.
  if (const auto query =
          reinterpret_cast<int (*)(int, int*)>(dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support"))) {
    constexpr int cuda = 0;
    int supported = 0;
    return query(cuda, &supported) == MPI_SUCCESS && supported != 0;
  }
  // In Open MPI 4 the function reports how the library was built, and the variable whether support is
  // enabled.
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  const auto* enabled = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return query && query() == 1 && (!enabled || *enabled);
}

/// Within a node, MPI opens another rank's device memory by CUDA IPC, which fails if that GPU is not visible.
bool canGiveMpiDeviceMemory(CollectiveCall& call, const RankBinding& binding, std::optional<bool> cudaAware) {
  const auto onAllRanks = [&](bool condition) { return !call.agree({}, {}, !condition); };
  return onAllRanks(binding.seesAllNodeGpus && cudaAware.value_or(true)) &&
         onAllRanks(cudaAware.has_value() || mpiIsCudaAware());
}

}  // namespace

ClusterState::ClusterState(std::vector<RankLocation> rankLocations, RankBinding rankBinding, bool cudaAware)
    : locations(std::move(rankLocations)),
      binding(std::move(rankBinding)),
      isHierarchical(std::ranges::any_of(locations, &RankLocation::node) &&
                     std::ranges::any_of(locations, &RankLocation::rankOnNode)),
      staging(cudaAware) {
  workspace.statuses.resize(locations.size());
}

}  // namespace detail

namespace mpi {

using namespace detail;

Cluster::Cluster(MPI_Comm communicator, const ClusterOptions& options) {
  const char* name = "Cluster's constructor";
  requireMpi(name);
  Communicator all = Communicator::duplicateOf(communicator);
  CollectiveCall::Workspace workspace;
  CollectiveCall call(name, all, workspace);
  std::vector<ClusterState::RankLocation> locations;
  call.attempt([&] {
    requireNotNegative(options.node.value_or(0), "the node");
    workspace.statuses.resize(all.size);
    locations.resize(all.size);
  });
  call.throwIfAnyFailed();
  call.agree({{"options.node.has_value()", options.node ? 1 : 0}});

  Communicator node = options.node ? all.splitBy(*options.node) : all.splitBySharedMemory();
  Communicator leaders = all.splitBy(node.rank == 0 ? 0 : MPI_UNDEFINED);
  locations[all.rank] = {leaders.rank, node.rank};
  node.broadcast(&locations[all.rank].node, sizeof(int), 0);
  all.allGather(locations.data(), sizeof locations[0]);

  RankBinding binding = bindToGpus(call, all, node);
  const bool cudaAware = canGiveMpiDeviceMemory(call, binding, options.cudaAware);
  call.attempt(
      [&] { state_ = std::make_shared<ClusterState>(std::move(locations), std::move(binding), cudaAware); });
  call.throwIfAnyFailed();
  state_->all = std::move(all);
  state_->node = std::move(node);
  state_->leaders = std::move(leaders);
}

ClusterState& Cluster::state() const {
  if (!state_) throwInvalid("this Cluster was moved from");
  return *state_;
}

int Cluster::rank() const { return state().all.rank; }
int Cluster::size() const { return state().all.size; }
int Cluster::deviceCount() const { return state().binding.deviceCount; }
bool Cluster::isCudaAware() const { return state().staging.onDevice; }

bool Cluster::anyOf(bool condition) const { return state().beginCall("anyOf").agree({}, {}, condition); }

Split Cluster::split(Index n, const SplitOptions& options) const {
  const GlobalPlan plan(state(), "split", n, options);
  return plan.localSplit(divide(n, plan.options));
}

void Cluster::runCollective(const char* name, Range items, const std::function<void()>& action) const {
  CollectiveCall call = state().beginCall(name);
  call.runsUserCode = true;
  call.attempt(action);
  call.agree({}, items);
}

void Cluster::gatherTerms(const char* name, bool runsUserCode, Range items, std::size_t termBytes,
                          const std::function<void*()>& action) const {
  CollectiveCall call = state().beginCall(name);
  call.runsUserCode = runsUserCode;
  void* terms = nullptr;
  call.attempt([&] { terms = action(); });
  call.agree({{"the size of a term", static_cast<Index>(termBytes)}}, items);
  state().all.allGather(terms, termBytes);
}

void Cluster::withoutTraps(const std::function<void()>& action) {
  const FloatingPointScope noTraps;
  action();
}

double Cluster::combineNorms(double a, double b) {
  // std::hypot(Inf, NaN) is Inf, but a NaN must propagate.
  return std::isnan(a) || std::isnan(b) ? a + b : std::hypot(a, b);
}

}  // namespace mpi
}  // namespace gpuctx
