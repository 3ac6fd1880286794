// Sums and broadcasts. See Note [Hierarchical collectives].

#include <algorithm>

#include "core/floating_point_scope.hpp"
#include "mpi/cluster_state.hpp"
#include "mpi/message_segment.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Sums floats or doubles to `root` or to all. Only a sum to all may be in place; see
/// Note [No MPI_IN_PLACE with a root].
void sumOver(const Communicator& ranks, std::span<const std::byte> reals, std::size_t realBytes,
             std::byte* sums, std::optional<int> root) {
  const auto count = static_cast<int>(reals.size() / realBytes);
  MPI_Datatype type = realBytes == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  const FloatingPointScope noTraps;
  checkMpi(root ? MPI_Reduce(reals.data(), sums, count, type, MPI_SUM, *root, ranks.handle)
                : MPI_Allreduce(reals.data() == sums ? MPI_IN_PLACE : reals.data(), sums, count, type,
                                MPI_SUM, ranks.handle),
           "summing arrays");
}

}  // namespace
}  // namespace detail

namespace mpi {

using namespace detail;

void Cluster::sumBytes(ReplicatedBytes& array, std::size_t realBytes, std::optional<int> root) const {
  ClusterState& cluster = state();
  CollectiveCall call = cluster.beginCall(root ? "sumTo" : "sumToAll");
  const auto bytes = static_cast<Index>(array.bytes());
  const bool receives = root.value_or(rank()) == rank();
  std::vector<Device*> devices;
  MessageSegments copy;
  DeviceMemory partial;
  call.attempt([&] {
    cluster.requireRoot(root.value_or(0));
    devices = devicesOf(array);
    if (root == rank() && devices.empty()) throwInvalid("the root has no GPU to hold the sum");
    cluster.staging.prepare(devices);
    copy = firstCopyOf(array);
    if (receives || devices.size() < 2) return;
    partial = {*devices.front(), nullptr, bytes, 1};
    array.sum(realBytes, copy[0].data = partial.data(), array.size());
  });
  call.agree({{"the root", root.value_or(0)},
              {"the array's size", array.size()},
              {"the array's size in bytes", bytes},
              {"the size of a real number", static_cast<Index>(realBytes)}});
  // The sum in place comes after the check, so that a rejected call changes nothing.
  if (receives && devices.size() > 1) call.attempt([&] { array.sum(realBytes, devices.front()); });

  const bool inPlace = !root || cluster.isHierarchical;
  const auto exchange = [&](std::byte* out, std::byte* in, Range window) {
    const std::span reals(out, window.size());
    if (devices.empty()) std::ranges::fill(reals, std::byte{0});
    if (!cluster.isHierarchical) return sumOver(cluster.all, reals, realBytes, inPlace ? out : in, root);
    sumOver(cluster.node, reals, realBytes, in, 0);
    if (cluster.node.rank == 0)
      sumOver(cluster.leaders, {in, reals.size()}, realBytes, out, cluster.nodeOf(root));
    if (cluster.leaderMustForward(root)) cluster.node.broadcast(out, reals.size(), 0);
  };
  const MessageSegments none;
  cluster.staging.transfer(call, size() > 1 ? bytes : 0, copy, receives ? copy : none, inPlace,
                           std::cref(exchange));
  if (receives) call.attempt([&] { replicateFirstCopy(array); });
  call.throwIfAnyFailed();
}

void Cluster::broadcastBytes(int root, std::optional<std::span<const std::byte>> values,
                             ReplicatedBytes& array) const {
  ClusterState& cluster = state();
  CollectiveCall call = cluster.beginCall("broadcast");
  const auto bytes = static_cast<Index>(array.bytes());
  MessageSegments from;
  MessageSegments to;
  call.attempt([&] {
    cluster.requireRoot(root);
    cluster.staging.prepare(devicesOf(array));
    to = firstCopyOf(array);
    if (root != rank()) return;
    if (!values && to.empty()) throwInvalid("the root has no GPU, so it has no copy to broadcast");
    if (values && values->size() != array.bytes())
      throwInvalid("{} bytes given, but the array has {}", values->size(), bytes);
    from = values ? MessageSegments{{nullptr, const_cast<std::byte*>(values->data()), {0, bytes}}}
                  : std::exchange(to, {});
  });
  call.agree({{"the root", root}, {"the array's size", array.size()}, {"the array's size in bytes", bytes}});

  const auto exchange = [&](std::byte* data, std::byte*, Range window) {
    if (!cluster.isHierarchical) return cluster.all.broadcast(data, window.size(), root);
    const auto source = cluster.locations[root];
    const bool rootIsOnThisNode = cluster.isOnThisNode(root);
    if (rootIsOnThisNode) cluster.node.broadcast(data, window.size(), source.rankOnNode);
    if (cluster.node.rank == 0) cluster.leaders.broadcast(data, window.size(), source.node);
    if (!rootIsOnThisNode) cluster.node.broadcast(data, window.size(), 0);
  };
  cluster.staging.transfer(call, bytes, from, to, true, std::cref(exchange));
  call.attempt([&] { replicateFirstCopy(array); });
  call.throwIfAnyFailed();
}

}  // namespace mpi
}  // namespace gpuctx
