// Making a Cluster, and its calls that run the user's code.

#include <dlfcn.h>

#include "core/bytes.hpp"
#include "mpi/cluster_state.hpp"

namespace gpuctx {
namespace detail {
namespace {

constexpr const char* making = "making a Cluster";

Communicator nodeOf(Turn turn, const Communicator& all, std::optional<int> node) {
  turn.attempt([&] { requireNotNegative(node.value_or(0), "the node"); });
  turn.agree({{"the number of nodes named", node ? 1 : 0}});
  return node ? all.splitBy(*node) : all.splitByMemory();
}

std::vector<Place> placesOfRanks(const Communicator& all, const Communicator& node,
                                 const Communicator& leaders) {
  return all.gather(Place{node.gather(leaders.rank).front(), node.rank});
}

std::vector<std::vector<Index>> gpusOfRanks(const Communicator& all, std::span<const Bound> bound) {
  std::vector<Index> mine(bound.size());
  std::ranges::transform(bound, mine.begin(), &Bound::gpu);
  return all.gatherLists(mine);
}

/// MPI has no standard way to ask. Open MPI, MPICH and their kin have this function.
bool mpiIsCudaAware() {
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query && query() == 1;
}

bool holdsOnAny(const Communicator& all, bool holds) {
  int any = holds ? 1 : 0;
  checkMpi(MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, all.handle), "agreeing");
  return any != 0;
}

}  // namespace

ClusterState::ClusterState(MPI_Comm communicator, const mpi::ClusterOptions& options)
    : all(Communicator::duplicateOf(communicator)),
      node(nodeOf(turn(making), all, options.node)),
      leaders(all.splitBy(node.rank == 0 ? 0 : MPI_UNDEFINED)),
      places(placesOfRanks(all, node, leaders)),
      bound(bindToGpus(turn(making), node, places[all.rank].node)),
      offers(gpusOfRanks(all, bound)),
      hasTwoLevels(holdsOnAny(all, node.size > 1 && node.size < all.size)),
      stages(!holdsOnAny(all, !(options.cudaAware ? *options.cudaAware : mpiIsCudaAware()))) {}

}  // namespace detail

namespace mpi {

Cluster::Cluster(MPI_Comm communicator, const ClusterOptions& options)
    : state_(std::make_shared<detail::ClusterState>(communicator, options)) {}

detail::ClusterState& Cluster::state() const {
  if (!state_) detail::reject("this Cluster was moved from");
  return *state_;
}

int Cluster::rank() const { return state().all.rank; }
int Cluster::size() const { return state().all.size; }
int Cluster::deviceCount() const { return state().offers.firstDevice(size()); }
bool Cluster::isCudaAware() const { return state().stages.onDevice; }

bool Cluster::anyOf(bool holds) const {
  const detail::Turn turn = state().turn("anyOf");
  return detail::holdsOnAny(state().all, holds);
}

void Cluster::attempt(const char* call, const std::function<void()>& action) const {
  detail::Turn turn = state().turn(call);
  turn.attempt(action);
  turn.agree();
}

void Cluster::collect(void* entries, std::size_t entryBytes, const std::function<void()>& action) const {
  detail::Turn turn = state().turn("sum");
  turn.attempt(action);
  turn.agree({{"the size of a term", static_cast<Index>(entryBytes)}});
  detail::checkMpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, entries, static_cast<int>(entryBytes), MPI_BYTE,
                                 state().all.handle),
                   "gathering a sum");
}

}  // namespace mpi
}  // namespace gpuctx
