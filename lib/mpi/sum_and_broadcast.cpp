// Sums and broadcasts. See Note [Three levels].

#include <algorithm>

#include "core/floating_point_scope.hpp"
#include "mpi/cluster_state.hpp"
#include "mpi/message_segment.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Adds reals, to one rank or to all. Only a sum to all may be in place: see Note [No root works in place].
void addAmong(const Communicator& ranks, std::span<const std::byte> reals, std::size_t realBytes,
              std::byte* sums, std::optional<int> root) {
  const auto count = static_cast<int>(reals.size() / realBytes);
  MPI_Datatype type = realBytes == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  const FloatingPointScope noTraps;
  checkMpi(root ? MPI_Reduce(reals.data(), sums, count, type, MPI_SUM, *root, ranks.handle)
                : MPI_Allreduce(reals.data() == sums ? MPI_IN_PLACE : reals.data(), sums, count, type,
                                MPI_SUM, ranks.handle),
           "adding arrays");
}

}  // namespace
}  // namespace detail

namespace mpi {

using namespace detail;

void Cluster::sumBytes(ReplicatedBytes& array, std::size_t realBytes, std::optional<int> root) const {
  ClusterState& cluster = state();
  CollectiveCall turn = cluster.turn(root ? "sumTo" : "sumToAll");
  const auto bytes = static_cast<Index>(array.bytes());
  const bool receives = root.value_or(rank()) == rank();
  std::vector<Device*> devices;
  MessageSegments copy;
  DeviceMemory partial;
  turn.attempt([&] {
    cluster.requireRoot(root.value_or(0));
    devices = devicesOf(array);
    if (root == rank() && devices.empty()) throwInvalid("the root has no GPU to hold the sum");
    cluster.staging.prepare(devices);
    copy = firstCopyOf(array);
    if (receives || devices.size() < 2) return;
    partial = {*devices.front(), nullptr, bytes, 1};
    array.sum(realBytes, copy[0].data = partial.data(), array.size());
  });
  turn.agree({{"the root", root.value_or(0)},
              {"the array's size", array.size()},
              {"its bytes", bytes},
              {"the size of a real", static_cast<Index>(realBytes)}});
  // Only now, so that a rejected call changes nothing.
  if (receives && devices.size() > 1) turn.attempt([&] { array.sum(realBytes, devices.front()); });

  const bool inPlace = !root || cluster.hasTwoLevels;
  const auto exchange = [&](std::byte* out, std::byte* in, Range window) {
    const std::span reals(out, window.size());
    if (devices.empty()) std::ranges::fill(reals, std::byte{0});
    if (!cluster.hasTwoLevels) return addAmong(cluster.all, reals, realBytes, inPlace ? out : in, root);
    addAmong(cluster.node, reals, realBytes, in, 0);
    if (cluster.node.rank == 0)
      addAmong(cluster.leaders, {in, reals.size()}, realBytes, out, cluster.nodeOf(root));
    if (cluster.needsPassingOn(root)) cluster.node.broadcast(out, reals.size(), 0);
  };
  const MessageSegments none;
  cluster.staging.transfer(turn, size() > 1 ? bytes : 0, copy, receives ? copy : none, inPlace,
                           std::cref(exchange));
  if (receives) turn.attempt([&] { replicateFirstCopy(array); });
  turn.agree();
}

void Cluster::broadcastBytes(int root, std::optional<std::span<const std::byte>> values,
                             ReplicatedBytes& array) const {
  ClusterState& cluster = state();
  CollectiveCall turn = cluster.turn("broadcast");
  const auto bytes = static_cast<Index>(array.bytes());
  MessageSegments from;
  MessageSegments to;
  turn.attempt([&] {
    cluster.requireRoot(root);
    cluster.staging.prepare(devicesOf(array));
    to = firstCopyOf(array);
    if (root != rank()) return;
    if (!values && to.empty()) throwInvalid("the root has no GPU, and so no copy to broadcast");
    if (values && values->size() != array.bytes())
      throwInvalid("{} bytes given, but the array has {}", values->size(), bytes);
    from = values ? MessageSegments{{nullptr, const_cast<std::byte*>(values->data()), {0, bytes}}}
                  : std::exchange(to, {});
  });
  turn.agree({{"the root", root}, {"the array's size", array.size()}, {"its bytes", bytes}});

  const auto exchange = [&](std::byte* data, std::byte*, Range window) {
    if (!cluster.hasTwoLevels) return cluster.all.broadcast(data, window.size(), root);
    const Place source = cluster.places[root];
    const bool here = cluster.isNear(root);
    if (here) cluster.node.broadcast(data, window.size(), source.onNode);
    if (cluster.node.rank == 0) cluster.leaders.broadcast(data, window.size(), source.node);
    if (!here) cluster.node.broadcast(data, window.size(), 0);
  };
  cluster.staging.transfer(turn, bytes, from, to, true, std::cref(exchange));
  turn.attempt([&] { replicateFirstCopy(array); });
  turn.agree();
}

}  // namespace mpi
}  // namespace gpuctx
