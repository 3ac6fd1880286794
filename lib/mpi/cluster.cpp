// Making a Cluster, and its calls that run the user's code.

#include <dlfcn.h>

#include "core/bytes.hpp"
#include "core/floating_point_scope.hpp"
#include "mpi/cluster_state.hpp"

namespace gpuctx {
namespace detail {
namespace {

Communicator ranksOfNode(CollectiveCall& turn, const Communicator& all, std::optional<int> node) {
  turn.attempt([&] { requireNotNegative(node.value_or(0), "the node"); });
  turn.agree({{"the number of options that name the node", node ? 1 : 0}});
  return node ? all.splitBy(*node) : all.splitByMemory();
}

/// MPI has no standard way to ask.
bool mpiIsCudaAware() {
  // MPICH and its kin have this function as well as the next, which fails an assertion before version 4.
  if (const auto ask = reinterpret_cast<int (*)(int, int*)>(dlsym(RTLD_DEFAULT, "MPIX_GPU_query_support"))) {
    constexpr int cuda = 0;
    int supported = 0;
    return ask(cuda, &supported) == MPI_SUCCESS && supported != 0;
  }
  // In Open MPI 4 the function tells only how the library was built, and the variable whether that is on.
  const auto ask = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  const auto* isOn = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return ask && ask() == 1 && (!isOn || *isOn);
}

/// Within a node MPI opens a peer's device memory by CUDA IPC, which fails for a GPU that the rank cannot
/// see.
bool mayStageOnDevice(CollectiveCall& turn, const RankBinding& binding, std::optional<bool> cudaAware) {
  const auto onAllRanks = [&](bool holds) { return !turn.agree({}, {}, !holds); };
  return onAllRanks(binding.seesNode && cudaAware.value_or(true)) &&
         onAllRanks(cudaAware.has_value() || mpiIsCudaAware());
}

}  // namespace
}  // namespace detail

namespace mpi {

Cluster::Cluster(MPI_Comm communicator, const ClusterOptions& options) {
  using namespace detail;
  Communicator all = Communicator::duplicateOf(communicator);
  Assembly assembly(all);
  CollectiveCall turn("making a Cluster", assembly);
  Communicator node = ranksOfNode(turn, all, options.node);
  Communicator leaders = all.splitBy(node.rank == 0 ? 0 : MPI_UNDEFINED);
  Place place{leaders.rank, node.rank};
  node.broadcast(&place.node, sizeof place.node, 0);
  std::vector<Place> places = turn.gather(all, place);
  RankBinding binding = bindToGpus(turn, all, node);
  const bool twoLevels = turn.agree({}, {}, node.size > 1 && node.size < all.size);
  const bool onDevice = mayStageOnDevice(turn, binding, options.cudaAware);
  turn.attempt([&] {
    state_ = std::make_shared<ClusterState>(std::move(places), std::move(binding), twoLevels, onDevice);
  });
  turn.throwIfAnyFailed();
  state_->all = std::move(all);
  state_->node = std::move(node);
  state_->leaders = std::move(leaders);
}

detail::ClusterState& Cluster::state() const {
  if (!state_) detail::throwInvalid("this Cluster was moved from");
  return *state_;
}

int Cluster::rank() const { return state().all.rank; }
int Cluster::size() const { return state().all.size; }
int Cluster::deviceCount() const { return state().offers.firstDevice(size()); }
bool Cluster::isCudaAware() const { return state().staging.onDevice; }

bool Cluster::anyOf(bool holds) const { return state().turn("anyOf").agree({}, {}, holds); }

void Cluster::runCollective(const char* call, Range items, const std::function<void()>& action) const {
  detail::CollectiveCall turn = state().turn(call);
  turn.runsUsersCode = true;
  turn.attempt(action);
  turn.agree({}, items);
}

void Cluster::gatherTerms(const char* call, bool runsUsersCode, Range items, std::size_t entryBytes,
                          const std::function<void*()>& action) const {
  detail::CollectiveCall turn = state().turn(call);
  turn.runsUsersCode = runsUsersCode;
  void* entries = nullptr;
  turn.attempt([&] { entries = action(); });
  turn.agree({{"the size of a term", static_cast<Index>(entryBytes)}}, items);
  detail::checkMpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, entries, static_cast<int>(entryBytes), MPI_BYTE,
                                 state().all.handle),
                   "gathering a sum");
}

void Cluster::withoutTraps(const std::function<void()>& action) {
  const detail::FloatingPointScope noTraps;
  action();
}

double Cluster::combineNorms(double a, double b) {
  // The hypot of Inf and NaN is Inf.
  return std::isnan(a) || std::isnan(b) ? a + b : std::hypot(a, b);
}

}  // namespace mpi
}  // namespace gpuctx
