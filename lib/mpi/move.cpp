// Halos and moves from rank to rank. Every rank knows all ranks' old and new items, and so works out by
// itself what it sends and receives. Only the ranks that have something for each other talk.

#include "mpi/cluster_state.hpp"
#include "mpi/message_segment.hpp"
#include "split/owners.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// What a rank tells the others.
struct Intent {
  Range before;
  Range after;
  Index stays;  ///< 1 if its split is the same, so that it wants its outer halos only
};

struct Message {
  MessageSegments pieces;
  Index bytes = 0;
};

/// Rank r sends to r + distance and receives from r - distance. All ranks take their steps by rising
/// distance, so none waits for a rank that waits for it.
struct Step {
  Message sent;
  Message received;
};

/// `ranges` has room for one per rank.
Owners ownersBefore(const char* call, std::span<const Intent> intents, const SpreadOptions& options,
                    std::vector<Range> ranges) {
  const auto join = [&](Range Intent::* which) {
    std::ranges::transform(intents, ranges.begin(), which);
    ranges = joinRanges(call, std::move(ranges));
    return Range{ranges.front().begin, ranges.back().end};
  };
  const Range after = join(&Intent::after);
  requireSameItems(join(&Intent::before), after);
  return {std::move(ranges), options.halo, options.periodic};
}

/// Fills in a step for each distance.
void planSteps(CollectiveCall& turn, const Communicator& all, std::span<const Intent> intents,
               const Owners& owners, const SpreadBytes& from, const SpreadBytes& to, std::span<Step> steps) {
  const Index halo = from.options().halo;
  const auto itemBytes = static_cast<Index>(from.itemBytes());
  for (int receiver = 0; receiver < all.size; ++receiver) {
    const auto addRun = [&](std::size_t owner, Range run, Index real) {
      const auto sender = static_cast<int>(owner);
      const int distance = (receiver - sender + all.size) % all.size;
      if (sender == all.rank) {
        Message& sent = steps[distance].sent;
        turn.attempt([&] { appendSource(from, {real, real + run.size()}, sent.bytes, sent.pieces); });
        sent.bytes += run.size() * itemBytes;
      }
      if (receiver == all.rank) {
        Message& received = steps[distance].received;
        turn.attempt([&] { appendTarget(to, run, received.bytes, received.pieces); });
        received.bytes += run.size() * itemBytes;
      }
    };
    const Owners::Visit note = std::cref(addRun);
    const Range items = intents[receiver].after;
    if (items.empty()) continue;
    owners.forEachRun({items.begin - halo, items.begin}, note);
    if (intents[receiver].stays == 0) owners.forEachRun(items, note);
    owners.forEachRun({items.end, items.end + halo}, note);
  }
}

void takeStep(CollectiveCall& turn, ClusterState& cluster, int distance, const Step& step) {
  const Communicator& all = cluster.all;
  if (step.sent.bytes == 0 && step.received.bytes == 0) return;
  if (distance == 0) return turn.attempt([&] { copySegments(step.sent.pieces, step.received.pieces); });
  const auto exchange = [&](std::byte* out, std::byte* in, Range window) {
    const auto count = [&](const Message& message) {
      return static_cast<int>(std::clamp<Index>(message.bytes - window.begin, 0, window.size()));
    };
    const auto peer = [&](const Message& message, int away) {
      return count(message) > 0 ? (all.rank + away) % all.size : MPI_PROC_NULL;
    };
    checkMpi(
        MPI_Sendrecv(out, count(step.sent), MPI_BYTE, peer(step.sent, distance), 0, in, count(step.received),
                     MPI_BYTE, peer(step.received, all.size - distance), 0, all.handle, MPI_STATUS_IGNORE),
        "moving items");
  };
  cluster.staging.transfer(turn, std::max(step.sent.bytes, step.received.bytes), step.sent.pieces,
                           step.received.pieces, false, std::cref(exchange));
}

}  // namespace
}  // namespace detail

void mpi::Cluster::scatterBytes(const void* values, std::size_t count, detail::SpreadBytes& array) const {
  const auto anyHasHalos = [&] {
    detail::CollectiveCall turn = state().turn("scatter");
    turn.attempt([&] { array.scatter(values, count); });
    return turn.agree({}, array.split().range(), array.options().halo > 0);
  }();
  if (anyHasHalos) moveBytes("scatter", array, array.split());
}

void mpi::Cluster::moveBytes(const char* call, detail::SpreadBytes& array, const Split& split) const {
  using namespace detail;
  ClusterState& cluster = state();
  CollectiveCall turn = cluster.turn(call);
  const SpreadOptions& options = array.options();
  std::optional<SpreadBytes> next;
  std::vector<Intent> intents;
  std::vector<Range> ranges;
  std::vector<Step> steps;
  turn.attempt([&] {
    intents.resize(size());
    ranges.resize(size());
    steps.resize(size());
    if (split != array.split()) next.emplace(split, options, array.itemBytes() / options.perItem);
    cluster.staging.prepare(holdersOf(split, holdersOf(array.split())));
  });
  turn.agree({{"the size of an item", static_cast<Index>(array.itemBytes())},
              {"the halo", options.halo},
              {"periodic", options.periodic ? 1 : 0}});
  cluster.all.gather(Intent{array.split().range(), split.range(), next ? 0 : 1}, intents.data());
  const Owners owners = ownersBefore(call, intents, options, std::move(ranges));
  // A move to the same shares exchanges the halos among this rank's devices.
  const bool within = !next && (split.size() > 1 || split.spansRanks() != array.split().spansRanks());
  if (within) turn.attempt([&] { array.moveTo(split); });
  planSteps(turn, cluster.all, intents, owners, array, next ? *next : array, steps);
  for (int distance = 0; distance < size(); ++distance) takeStep(turn, cluster, distance, steps[distance]);
  if (within) turn.attempt([&] { cluster.staging.waitForDevices(); });
  turn.agree();
  if (next) array = std::move(*next);
}

}  // namespace gpuctx
