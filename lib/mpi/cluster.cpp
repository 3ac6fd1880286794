// Making a Cluster, and its calls that run the user's code.

#include <dlfcn.h>

#include "core/bytes.hpp"
#include "mpi/cluster_state.hpp"

namespace gpuctx {
namespace detail {
namespace {

constexpr const char* making = "making a Cluster";

Communicator ranksOfNode(Turn turn, const Communicator& all, std::optional<int> node) {
  turn.attempt([&] { requireNotNegative(node.value_or(0), "the node"); });
  turn.agree({{"the number of options that name the node", node ? 1 : 0}});
  return node ? all.splitBy(*node) : all.splitByMemory();
}

std::vector<Place> placesOfRanks(const Communicator& all, const Communicator& node,
                                 const Communicator& leaders) {
  return all.gather(Place{node.gather(leaders.rank).front(), node.rank});
}

/// MPI has no standard way to ask. Open MPI, MPICH and their kin have this function. In Open MPI 4 it tells
/// only how the library was built, and the variable tells whether that is switched on.
bool mpiIsCudaAware() {
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  const auto* isOn = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return query && query() == 1 && (!isOn || *isOn);
}

}  // namespace

ClusterState::ClusterState(MPI_Comm communicator, const mpi::ClusterOptions& options)
    : all(Communicator::duplicateOf(communicator)),
      node(ranksOfNode(turn(making), all, options.node)),
      leaders(all.splitBy(node.rank == 0 ? 0 : MPI_UNDEFINED)),
      places(placesOfRanks(all, node, leaders)),
      binding(bindToGpus(turn(making), all, node)),
      offers(binding.gpus),
      hasTwoLevels(turn(making).agree({}, {}, node.size > 1 && node.size < all.size)),
      stages(!turn(making).agree({}, {}, !options.cudaAware.value_or(mpiIsCudaAware()))) {}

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

bool Cluster::anyOf(bool holds) const { return state().turn("anyOf").agree({}, {}, holds); }

void Cluster::attempt(const char* call, Range items, const std::function<void()>& action) const {
  detail::Turn turn = state().turn(call);
  turn.attempt(action);
  turn.agree({}, items);
}

void Cluster::collect(Range items, void* entries, std::size_t entryBytes,
                      const std::function<void()>& action) const {
  detail::Turn turn = state().turn("sum");
  turn.attempt(action);
  turn.agree({{"the size of a term", static_cast<Index>(entryBytes)}}, items);
  detail::checkMpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, entries, static_cast<int>(entryBytes), MPI_BYTE,
                                 state().all.handle),
                   "gathering a sum");
}

}  // namespace mpi
}  // namespace gpuctx
