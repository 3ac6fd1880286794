// Sums, broadcasts and gathers. A rank's own GPUs do their part by the arrays' own calls, so one copy per
// rank meets MPI. Where a job has several nodes with several ranks, one rank per node meets the network.

#include <algorithm>

#include "mpi/cluster_state.hpp"
#include "mpi/parts.hpp"

namespace gpuctx {
namespace detail {
namespace {

void requireRoot(int root, const Communicator& all) {
  if (root < 0 || root >= all.size) reject("the root is {}, but the ranks are 0 to {}", root, all.size - 1);
}

/// Sets a rank's other copies from its first, and lets all ranks know of any failure.
void finish(Turn& turn, ReplicatedBytes& array, bool received) {
  turn.attempt([&] {
    const std::vector<Device*> devices = devicesOf(array);
    if (received && devices.size() > 1) array.broadcast(*devices.front());
    std::ranges::for_each(devices, &Device::synchronize);
  });
  turn.agree();
}

void reduce(void* data, int count, MPI_Datatype type, int root, const Communicator& ranks) {
  checkMpi(MPI_Reduce(ranks.rank == root ? MPI_IN_PLACE : data, ranks.rank == root ? data : nullptr, count,
                      type, MPI_SUM, root, ranks.handle),
           "adding arrays");
}

void addToAll(void* data, int count, MPI_Datatype type, const Communicator& ranks) {
  checkMpi(MPI_Allreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, ranks.handle), "adding arrays");
}

void broadcast(void* data, Index bytes, int root, const Communicator& ranks) {
  checkMpi(MPI_Bcast(data, static_cast<int>(bytes), MPI_BYTE, root, ranks.handle), "broadcasting");
}

/// Which bytes of a gathered array each rank has.
class Gathering {
 public:
  /// Collective. `room` is the bytes that this rank has for the result, if it is to get it.
  Gathering(const char* call, const Communicator& all, const SpreadBytes& parts,
            std::optional<std::size_t> room) {
    struct Told {
      Range range;
      Index room;
    };
    const std::vector<Told> told =
        all.gather(Told{parts.split().range(), room ? static_cast<Index>(*room) : -1});
    ranges_.resize(told.size());
    std::ranges::transform(told, ranges_.begin(), &Told::range);
    ranges_ = joinRanges(call, std::move(ranges_));
    const Index first = ranges_.front().begin;
    const auto itemBytes = static_cast<Index>(parts.itemBytes());
    for (Range& range : ranges_) range = {(range.begin - first) * itemBytes, (range.end - first) * itemBytes};
    for (const Told& rank : told) {
      if (rank.room < 0 || rank.room == bytes()) continue;
      const Index elementBytes = itemBytes / parts.options().perItem;
      reject("in {}, rank {} has room for {} elements, but the ranks have {}", call, &rank - told.data(),
             rank.room / elementBytes, bytes() / elementBytes);
    }
    offset = ranges_[all.rank].begin;
  }

  Index bytes() const { return ranges_.back().end; }

  /// Sets the counts and the starts for one window.
  void turnTo(Range window) {
    counts.clear();
    starts.clear();
    for (const Range range : ranges_) {
      starts.push_back(static_cast<int>(std::clamp(range.begin, window.begin, window.end) - window.begin));
      counts.push_back(static_cast<int>(std::clamp(range.end, window.begin, window.end) - window.begin) -
                       starts.back());
    }
  }

  Index offset = 0;  ///< of this rank's bytes
  std::vector<int> counts;
  std::vector<int> starts;

 private:
  std::vector<Range> ranges_;
};

}  // namespace
}  // namespace detail

namespace mpi {

using namespace detail;

void Cluster::add(ReplicatedBytes& array, std::size_t realBytes, std::optional<int> root) const {
  ClusterState& cluster = state();
  Turn turn = cluster.turn(root ? "sumTo" : "sumToAll");
  const std::vector<Device*> devices = devicesOf(array);
  const auto bytes = static_cast<Index>(array.bytes());
  const bool receives = root.value_or(rank()) == rank();
  Pieces copy;
  DeviceMemory partial;
  turn.attempt([&] {
    requireRoot(root.value_or(0), cluster.all);
    if (root == rank() && devices.empty()) reject("the root has no GPU to hold the sum");
    cluster.stages.prepare(devices);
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

  MPI_Datatype type = realBytes == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  cluster.stages.pass(turn, size() > 1 ? bytes : 0, copy, receives ? copy : Pieces(), true,
                      [&](std::byte* data, std::byte*, Range window) {
                        const auto count = static_cast<int>(window.size() / static_cast<Index>(realBytes));
                        if (devices.empty()) std::fill_n(data, window.size(), std::byte{0});
                        if (!cluster.hasTwoLevels)
                          return root ? reduce(data, count, type, *root, cluster.all)
                                      : addToAll(data, count, type, cluster.all);
                        reduce(data, count, type, 0, cluster.node);
                        const Place target = cluster.places[root.value_or(rank())];
                        if (cluster.node.rank == 0)
                          root ? reduce(data, count, type, target.node, cluster.leaders)
                               : addToAll(data, count, type, cluster.leaders);
                        if (target.node == cluster.places[rank()].node)
                          detail::broadcast(data, window.size(), 0, cluster.node);
                      });
  finish(turn, array, receives);
}

void Cluster::spread(int root, std::optional<std::span<const std::byte>> values,
                     ReplicatedBytes& array) const {
  ClusterState& cluster = state();
  Turn turn = cluster.turn("broadcast");
  const auto bytes = static_cast<Index>(array.bytes());
  Pieces from;
  Pieces to;
  turn.attempt([&] {
    requireRoot(root, cluster.all);
    cluster.stages.prepare(devicesOf(array));
    to = firstCopyOf(array);
    if (root != rank()) return;
    if (!values && to.empty()) reject("the root has no GPU, and so no copy to broadcast");
    if (values && values->size() != array.bytes())
      reject("{} bytes given, but the array has {}", values->size(), bytes);
    from = values ? Pieces{{nullptr, const_cast<std::byte*>(values->data()), {0, bytes}}}
                  : std::exchange(to, {});
  });
  turn.agree({{"the root", root}, {"the array's size", array.size()}, {"its bytes", bytes}});

  cluster.stages.pass(turn, bytes, from, to, true, [&](std::byte* data, std::byte*, Range window) {
    if (!cluster.hasTwoLevels) return detail::broadcast(data, window.size(), root, cluster.all);
    const Place source = cluster.places[root];
    const bool here = source.node == cluster.places[rank()].node;
    if (here) detail::broadcast(data, window.size(), source.onNode, cluster.node);
    if (cluster.node.rank == 0) detail::broadcast(data, window.size(), source.node, cluster.leaders);
    if (!here) detail::broadcast(data, window.size(), 0, cluster.node);
  });
  finish(turn, array, true);
}

void Cluster::gatherToAll(const SpreadBytes& parts, ReplicatedBytes& whole) const {
  ClusterState& cluster = state();
  Turn turn = cluster.turn("allGather");
  turn.attempt([&] {
    std::vector<Device*> devices = devicesOf(whole);
    addDevicesOf(parts.split(), devices);
    cluster.stages.prepare(devices);
  });
  turn.agree({{"the size of an item", static_cast<Index>(parts.itemBytes())}});
  Gathering gathering(turn.call, cluster.all, parts, whole.bytes());
  Pieces from;
  Pieces to;
  turn.attempt([&] {
    addSource(parts, parts.split().range(), gathering.offset, from);
    to = firstCopyOf(whole);
  });
  cluster.stages.pass(turn, gathering.bytes(), from, to, true,
                      [&](std::byte* data, std::byte*, Range window) {
                        gathering.turnTo(window);
                        checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, gathering.counts.data(),
                                                gathering.starts.data(), MPI_BYTE, cluster.all.handle),
                                 "gathering an array");
                      });
  finish(turn, whole, true);
}

void Cluster::gatherTo(int root, const SpreadBytes& parts, std::span<std::byte> values) const {
  ClusterState& cluster = state();
  Turn turn = cluster.turn("gather");
  turn.attempt([&] {
    requireRoot(root, cluster.all);
    std::vector<Device*> devices;
    addDevicesOf(parts.split(), devices);
    cluster.stages.prepare(devices);
  });
  turn.agree({{"the root", root}, {"the size of an item", static_cast<Index>(parts.itemBytes())}});
  const bool isRoot = root == rank();
  Gathering gathering(turn.call, cluster.all, parts, isRoot ? std::optional(values.size()) : std::nullopt);
  Pieces from;
  turn.attempt([&] { addSource(parts, parts.split().range(), gathering.offset, from); });
  const Pieces to = isRoot ? Pieces{{nullptr, values.data(), {0, gathering.bytes()}}} : Pieces();
  cluster.stages.pass(
      turn, gathering.bytes(), from, to, true, [&](std::byte* data, std::byte*, Range window) {
        gathering.turnTo(window);
        checkMpi(MPI_Gatherv(isRoot ? MPI_IN_PLACE : data + gathering.starts[rank()],
                             gathering.counts[rank()], MPI_BYTE, data, gathering.counts.data(),
                             gathering.starts.data(), MPI_BYTE, root, cluster.all.handle),
                 "gathering an array");
      });
  turn.agree();
}

}  // namespace mpi
}  // namespace gpuctx
