// Gathers. The message lists the ranks' items node by node, so that a leader has one run of bytes to pass on
// however the ranks are placed. See Note [Three levels].

#include <algorithm>
#include <numeric>

#include "mpi/cluster_state.hpp"
#include "mpi/message_segment.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// One gather on one rank. It allocates only when it is made, before the ranks agree to go on.
class Gathering {
 public:
  Gathering(const ClusterState& cluster, std::optional<int> root)
      : cluster_(cluster),
        root_(root),
        told_(cluster.all.size),
        inArray_(told_.size()),
        order_(told_.size()),
        ranks_(told_.size()),
        near_(cluster.node.size),
        starts_(told_.size()),
        counts_(told_.size()) {
    const auto nodeOf = [&](int rank) { return cluster.places[rank].node; };
    std::ranges::iota(order_, 0);
    std::ranges::sort(order_, {}, [&](int rank) { return std::pair(nodeOf(rank), rank); });
    nodes_.resize(nodeOf(order_.back()) + 1);
  }

  /// Collective: learns which bytes each rank has. `room` is what this rank has for them all, if it gets
  /// them.
  void layOut(const char* call, const SpreadBytes& parts, std::optional<std::size_t> room) {
    cluster_.all.gather(Told{parts.split().range(), room ? static_cast<Index>(*room) : -1}, told_.data());
    std::ranges::transform(told_, inArray_.begin(), &Told::items);
    inArray_ = joinRanges(call, std::move(inArray_));
    const Index first = inArray_.front().begin;
    const auto itemBytes = static_cast<Index>(parts.itemBytes());
    for (Range& range : inArray_)
      range = {(range.begin - first) * itemBytes, (range.end - first) * itemBytes};
    for (const Told& rank : told_) {
      if (rank.room < 0 || rank.room == bytes()) continue;
      const Index elementBytes = itemBytes / parts.options().perItem;
      throwInvalid("in {}, rank {} has room for {} elements, but the ranks have {}", call,
                   &rank - told_.data(), rank.room / elementBytes, bytes() / elementBytes);
    }
    for (Index end = 0; const int rank : order_) {
      const auto [node, onNode] = cluster_.places[rank];
      ranks_[rank] = {end, end + inArray_[rank].size()};
      if (onNode == 0) nodes_[node].begin = end;
      end = nodes_[node].end = ranks_[rank].end;
      if (cluster_.isNear(rank)) near_[onNode] = ranks_[rank];
    }
  }

  Index bytes() const { return inArray_.back().end; }
  Index firstOwnByte() const { return ranks_[cluster_.all.rank].begin; }

  /// Where the message goes in an array that begins at `whole`.
  MessageSegments targets(const MessageSegment& whole) const {
    MessageSegments pieces;
    for (const int rank : order_) {
      std::byte* data = whole.data + inArray_[rank].begin;
      if (!pieces.empty() && pieces.back().data + pieces.back().at.size() == data) {
        pieces.back().at.end = ranks_[rank].end;
      } else {
        pieces.push_back({whole.device, data, ranks_[rank]});
      }
    }
    return pieces;
  }

  /// A `StagingBuffers::Exchange` that works in place.
  void operator()(std::byte* data, std::byte* spare, Range window) {
    if (!cluster_.hasTwoLevels) return gatherAmong(cluster_.all, ranks_, root_, data, spare, window);
    gatherAmong(cluster_.node, near_, 0, data, spare, window);
    if (cluster_.node.rank == 0)
      gatherAmong(cluster_.leaders, nodes_, cluster_.nodeOf(root_), data, spare, window);
    if (cluster_.needsPassingOn(root_)) cluster_.node.broadcast(data, window.size(), 0);
  }

 private:
  struct Told {
    Range items;
    Index room;
  };

  /// To one rank or to all. `parts` are the bytes of the message that each has.
  void gatherAmong(const Communicator& ranks, std::span<const Range> parts, std::optional<int> root,
                   std::byte* data, std::byte* spare, Range window) {
    const auto within = [&](Index at) {
      return static_cast<int>(std::clamp(at, window.begin, window.end) - window.begin);
    };
    for (int rank = 0; rank < ranks.size; ++rank) {
      starts_[rank] = within(parts[rank].begin);
      // The root's own bytes are where they belong, so it sends none. See Note [No root works in place].
      counts_[rank] = rank == root ? 0 : within(parts[rank].end) - starts_[rank];
    }
    const bool receives = root == ranks.rank;
    checkMpi(root ? MPI_Gatherv(receives ? spare : data + starts_[ranks.rank], counts_[ranks.rank], MPI_BYTE,
                                receives ? data : spare, counts_.data(), starts_.data(), MPI_BYTE, *root,
                                ranks.handle)
                  : MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts_.data(), starts_.data(), MPI_BYTE,
                                   ranks.handle),
             "gathering an array");
  }

  const ClusterState& cluster_;
  std::optional<int> root_;
  std::vector<Told> told_;
  /// Which bytes of the whole array each rank has.
  std::vector<Range> inArray_;
  /// The ranks, node by node.
  std::vector<int> order_;
  /// Which bytes of the message each rank, each rank of this node, and each node has.
  std::vector<Range> ranks_;
  std::vector<Range> near_;
  std::vector<Range> nodes_;
  std::vector<int> starts_;
  std::vector<int> counts_;
};

/// `whole` is where the array goes on this rank, if anywhere.
void gather(CollectiveCall& turn, ClusterState& cluster, const SpreadBytes& parts, std::optional<int> root,
            std::optional<std::size_t> room, const MessageSegments& whole) {
  std::optional<Gathering> gathering;
  turn.attempt([&] { gathering.emplace(cluster, root); });
  turn.agree(
      {{"the root", root.value_or(0)}, {"the size of an item", static_cast<Index>(parts.itemBytes())}});
  Gathering& exchange = gathering.value();  // NOLINT(bugprone-unchecked-optional-access): no rank has failed
  exchange.layOut(turn.call, parts, room);
  MessageSegments from;
  MessageSegments to;
  turn.attempt([&] {
    appendSource(parts, parts.split().range(), exchange.firstOwnByte(), from);
    if (!whole.empty()) to = exchange.targets(whole[0]);
  });
  cluster.staging.transfer(turn, exchange.bytes(), from, to, true, std::ref(exchange));
}

}  // namespace
}  // namespace detail

void mpi::Cluster::allGatherBytes(const detail::SpreadBytes& parts, detail::ReplicatedBytes& whole) const {
  detail::ClusterState& cluster = state();
  detail::CollectiveCall turn = cluster.turn("allGather");
  detail::MessageSegments target;
  turn.attempt([&] {
    cluster.staging.prepare(detail::holdersOf(parts.split(), devicesOf(whole)));
    target = firstCopyOf(whole);
  });
  detail::gather(turn, cluster, parts, std::nullopt, whole.bytes(), target);
  turn.attempt([&] { replicateFirstCopy(whole); });
  turn.agree();
}

void mpi::Cluster::gatherBytes(int root, const detail::SpreadBytes& parts,
                               std::span<std::byte> values) const {
  detail::ClusterState& cluster = state();
  detail::CollectiveCall turn = cluster.turn("gather");
  detail::MessageSegments target;
  turn.attempt([&] {
    cluster.requireRoot(root);
    cluster.staging.prepare(detail::holdersOf(parts.split()));
    if (root == rank()) target = {{nullptr, values.data(), {}}};
  });
  detail::gather(turn, cluster, parts, root, root == rank() ? std::optional(values.size()) : std::nullopt,
                 target);
  turn.agree();
}

}  // namespace gpuctx
