// Gathers. The message orders the ranks' items by node, so that each leader forwards one contiguous range of
// bytes however the ranks are placed. See Note [Hierarchical collectives].

#include <algorithm>
#include <numeric>

#include "mpi/cluster_state.hpp"
#include "mpi/message_segment.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Which bytes of the message belong to whom.
struct GatherMessage {
  std::vector<Range> byRank;
  std::vector<Range> byRankOnNode;  ///< for the ranks of this node
  std::vector<Range> byNode;
  MessageSegments sources;  ///< on this rank
  MessageSegments targets;
};

/// `whole` is the destination on this rank. Its `data` is null if there is none.
GatherMessage planGather(const CollectiveCall& call, const ClusterState& cluster, const SpreadBytes& parts,
                         const MessageSegment& whole) {
  std::vector<int> order(cluster.all.size);
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](int rank) { return std::pair(cluster.locations[rank].node, rank); });

  const auto itemBytes = static_cast<Index>(parts.itemBytes());
  GatherMessage message;
  message.byRank.resize(order.size());
  for (Index end = 0; const int rank : order) {
    const Range items = call.statuses()[rank].items;
    const Range bytes = message.byRank[rank] = {end, end + items.size() * itemBytes};
    if (cluster.isOnThisNode(rank)) message.byRankOnNode.push_back(bytes);
    if (cluster.locations[rank].rankOnNode == 0) message.byNode.push_back(bytes);
    end = message.byNode.back().end = bytes.end;
    if (rank == cluster.all.rank) appendSource(parts, items, bytes.begin, message.sources);
    if (!whole.data) continue;

    // Adjacent targets are merged, so that they take one copy.
    std::byte* data = whole.data + (items.begin - call.allItems().begin) * itemBytes;
    MessageSegments& targets = message.targets;
    if (!targets.empty() && targets.back().data + targets.back().bytes.size() == data) {
      targets.back().bytes.end = end;
    } else {
      targets.push_back({whole.device, data, bytes});
    }
  }
  return message;
}

/// Gathers one window in place, to `root` or to all. `parts` are the bytes of the message that each rank has.
/// `layout` is scratch space with an entry for each rank.
void gatherWindow(const Communicator& ranks, std::span<const Range> parts, std::optional<int> root,
                  std::byte* data, std::byte* spare, Range window, Communicator::Layout& layout) {
  const auto offsetOf = [&](Index byte) {
    return static_cast<int>(std::clamp(byte, window.begin, window.end) - window.begin);
  };
  auto& [sizes, offsets] = layout;
  for (int rank = 0; rank < ranks.size; ++rank) {
    offsets[rank] = offsetOf(parts[rank].begin);
    // The root's own bytes are already in place, so it sends none. See Note [No MPI_IN_PLACE with a root].
    sizes[rank] = rank == root ? 0 : offsetOf(parts[rank].end) - offsets[rank];
  }
  if (!root) return ranks.allGather(data, layout);
  const bool receives = root == ranks.rank;
  checkMpi(MPI_Gatherv(receives ? spare : data + offsets[ranks.rank], sizes[ranks.rank], MPI_BYTE,
                       receives ? data : spare, sizes.data(), offsets.data(), MPI_BYTE, *root, ranks.handle),
           "gathering");
}

/// Gathers to `root` or to all. On each rank that receives, `whole.bytes` must have the size of the result.
void gather(CollectiveCall& call, ClusterState& cluster, const SpreadBytes& parts, std::optional<int> root,
            const MessageSegment& whole) {
  const auto itemBytes = static_cast<Index>(parts.itemBytes());
  call.agree({{"the root", root.value_or(0)}, {"the size of an item", itemBytes}}, parts.split().range());
  const Index bytes = call.allItems().size() * itemBytes;
  GatherMessage message;
  Communicator::Layout layout;
  call.attempt([&] {
    if (root.value_or(cluster.all.rank) == cluster.all.rank && whole.bytes.size() != bytes) {
      const Index elementBytes = itemBytes / parts.options().perItem;
      throwInvalid("the destination has {} elements, but the ranks have {} in total",
                   whole.bytes.size() / elementBytes, bytes / elementBytes);
    }
    message = planGather(call, cluster, parts, whole);
    layout.sizes.resize(cluster.all.size);
    layout.offsets.resize(cluster.all.size);
  });
  call.throwIfAnyFailed();

  const auto exchange = [&](std::byte* data, std::byte* spare, Range window) {
    if (!cluster.isHierarchical)
      return gatherWindow(cluster.all, message.byRank, root, data, spare, window, layout);
    gatherWindow(cluster.node, message.byRankOnNode, 0, data, spare, window, layout);
    if (cluster.node.rank == 0)
      gatherWindow(cluster.leaders, message.byNode, cluster.nodeOf(root), data, spare, window, layout);
    if (cluster.leaderMustForward(root)) cluster.node.broadcast(data, window.size(), 0);
  };
  cluster.staging.transfer(call, bytes, message.sources, message.targets, true, std::cref(exchange));
}

}  // namespace
}  // namespace detail

void mpi::Cluster::allGatherBytes(const detail::SpreadBytes& parts, detail::ReplicatedBytes& whole) const {
  detail::ClusterState& cluster = state();
  detail::CollectiveCall call = cluster.beginCall("allGather");
  detail::MessageSegment target{nullptr, nullptr, {0, static_cast<Index>(whole.bytes())}};
  call.attempt([&] {
    cluster.staging.prepare(detail::devicesOf(parts.split(), devicesOf(whole)));
    if (const detail::MessageSegments copy = firstCopyOf(whole); !copy.empty()) target = copy.front();
  });
  detail::gather(call, cluster, parts, std::nullopt, target);
  call.attempt([&] { replicateFirstCopy(whole); });
  call.throwIfAnyFailed();
}

void mpi::Cluster::gatherBytes(int root, const detail::SpreadBytes& parts,
                               std::span<std::byte> values) const {
  detail::ClusterState& cluster = state();
  detail::CollectiveCall call = cluster.beginCall("gather");
  call.attempt([&] {
    cluster.requireRoot(root);
    cluster.staging.prepare(detail::devicesOf(parts.split()));
  });
  detail::gather(call, cluster, parts, root,
                 {nullptr, root == rank() ? values.data() : nullptr, {0, std::ssize(values)}});
  call.throwIfAnyFailed();
}

}  // namespace gpuctx
