// Gathers. The message lists the ranks' items node by node, so that a leader has one run of bytes to pass on
// however the ranks are placed. See Note [Three levels].

#include <algorithm>
#include <numeric>

#include "mpi/cluster_state.hpp"
#include "mpi/parts.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Gathers a window in place, to one rank or to all. `parts` are the bytes of the message that each rank has.
void gatherWindow(std::byte* data, Range window, std::span<const Range> parts, std::optional<int> root,
                  const Communicator& ranks) {
  std::vector<int> starts(parts.size());
  std::vector<int> counts(parts.size());
  const auto within = [&](Index at) {
    return static_cast<int>(std::clamp(at, window.begin, window.end) - window.begin);
  };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    starts[i] = within(parts[i].begin);
    counts[i] = within(parts[i].end) - starts[i];
  }
  const bool receives = root == ranks.rank;
  checkMpi(root ? MPI_Gatherv(receives ? MPI_IN_PLACE : data + starts[ranks.rank], counts[ranks.rank],
                              MPI_BYTE, receives ? data : nullptr, counts.data(), starts.data(), MPI_BYTE,
                              *root, ranks.handle)
                : MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts.data(), starts.data(), MPI_BYTE,
                                 ranks.handle),
           "gathering an array");
}

/// Which bytes of the whole array each rank has. Collective. `room` is what this rank has for them, if it
/// gets them.
std::vector<Range> bytesOfRanks(const char* call, const Communicator& all, const SpreadBytes& parts,
                                std::optional<std::size_t> room) {
  struct Told {
    Range items;
    Index room;
  };
  const std::vector<Told> told =
      all.gather(Told{parts.split().range(), room ? static_cast<Index>(*room) : -1});
  std::vector<Range> ranges(told.size());
  std::ranges::transform(told, ranges.begin(), &Told::items);
  ranges = joinRanges(call, std::move(ranges));
  const Index first = ranges.front().begin;
  const auto itemBytes = static_cast<Index>(parts.itemBytes());
  for (Range& range : ranges) range = {(range.begin - first) * itemBytes, (range.end - first) * itemBytes};
  for (const Told& rank : told) {
    if (rank.room < 0 || rank.room == ranges.back().end) continue;
    const Index elementBytes = itemBytes / parts.options().perItem;
    reject("in {}, rank {} has room for {} elements, but the ranks have {}", call, &rank - told.data(),
           rank.room / elementBytes, ranges.back().end / elementBytes);
  }
  return ranges;
}

/// Which bytes of the message each rank, each rank of this node, and each node has.
struct Layout {
  Layout(const ClusterState& cluster, std::span<const Range> inArray)
      : ranks(inArray.size()), order(inArray.size()) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int rank) { return cluster.places[rank].node; });
    for (Index end = 0; const int rank : order) {
      ranks[rank] = {end, end + inArray[rank].size()};
      if (cluster.places[rank].onNode == 0) nodes.push_back({end, end});
      end = nodes.back().end = ranks[rank].end;
      if (cluster.isNear(rank)) near.push_back(ranks[rank]);
    }
  }

  std::vector<Range> ranks;
  std::vector<Range> near;
  std::vector<Range> nodes;
  std::vector<int> order;
};

/// `whole` is where the array goes on this rank, if anywhere.
void gather(Turn& turn, ClusterState& cluster, const SpreadBytes& parts, std::optional<int> root,
            std::optional<std::size_t> room, const Pieces& whole) {
  turn.agree(
      {{"the root", root.value_or(0)}, {"the size of an item", static_cast<Index>(parts.itemBytes())}});
  const std::vector<Range> inArray = bytesOfRanks(turn.call, cluster.all, parts, room);
  const Layout layout(cluster, inArray);
  Pieces from;
  turn.attempt([&] { addSource(parts, parts.split().range(), layout.ranks[cluster.all.rank].begin, from); });
  Pieces to;
  for (const int rank : whole.empty() ? std::vector<int>() : layout.order) {
    std::byte* data = whole[0].data + inArray[rank].begin;
    if (!to.empty() && to.back().data + to.back().at.size() == data) {
      to.back().at.end = layout.ranks[rank].end;
    } else {
      to.push_back({whole[0].device, data, layout.ranks[rank]});
    }
  }
  cluster.stages.pass(turn, inArray.back().end, from, to, true,
                      [&](std::byte* data, std::byte*, Range window) {
                        if (!cluster.hasTwoLevels)
                          return gatherWindow(data, window, layout.ranks, root, cluster.all);
                        gatherWindow(data, window, layout.near, 0, cluster.node);
                        if (cluster.node.rank == 0)
                          gatherWindow(data, window, layout.nodes, cluster.nodeOf(root), cluster.leaders);
                        if (cluster.needsPassingOn(root)) cluster.node.broadcast(data, window.size(), 0);
                      });
}

}  // namespace
}  // namespace detail

void mpi::Cluster::gatherToAll(const detail::SpreadBytes& parts, detail::ReplicatedBytes& whole) const {
  detail::ClusterState& cluster = state();
  detail::Turn turn = cluster.turn("allGather");
  detail::Pieces target;
  turn.attempt([&] {
    cluster.stages.prepare(detail::holdersOf(parts.split(), devicesOf(whole)));
    target = firstCopyOf(whole);
  });
  detail::gather(turn, cluster, parts, std::nullopt, whole.bytes(), target);
  turn.attempt([&] { spreadFirstCopy(whole); });
  turn.agree();
}

void mpi::Cluster::gatherTo(int root, const detail::SpreadBytes& parts, std::span<std::byte> values) const {
  detail::ClusterState& cluster = state();
  detail::Turn turn = cluster.turn("gather");
  turn.attempt([&] {
    cluster.requireRoot(root);
    cluster.stages.prepare(detail::holdersOf(parts.split()));
  });
  if (root == rank()) {
    detail::gather(turn, cluster, parts, root, values.size(), {{nullptr, values.data(), {}}});
  } else {
    detail::gather(turn, cluster, parts, root, std::nullopt, {});
  }
  turn.agree();
}

}  // namespace gpuctx
