// Halo exchanges and moves between ranks. Every rank knows the old and new items of all ranks, so it computes
// locally what it sends and receives. Only ranks that have data for each other communicate.

#include "mpi/cluster_state.hpp"
#include "mpi/message_segment.hpp"
#include "split/owners.hpp"

namespace gpuctx {
namespace detail {
namespace {

struct Message {
  MessageSegments segments;
  Index bytes = 0;
};

/// In step d, rank r sends to rank r + d and receives from rank r - d. All ranks run the steps in ascending
/// order, so they cannot deadlock.
struct ShiftStep {
  Message sent;
  Message received;
};

/// Fills in one step per distance. The call's statuses hold each rank's new items, and flag the ranks whose
/// split changes. The others need only their outer halos. The sizes are complete even after a failure.
void planSteps(CollectiveCall& call, const Communicator& all, const Owners& owners, const SpreadBytes& from,
               const SpreadBytes& to, std::span<ShiftStep> steps) {
  const Index halo = from.options().halo;
  const auto itemBytes = static_cast<Index>(from.itemBytes());
  for (int receiver = 0; receiver < all.size; ++receiver) {
    const auto addRun = [&](std::size_t owner, Range run, Index source) {
      const auto sender = static_cast<int>(owner);
      const int distance = (receiver - sender + all.size) % all.size;
      if (sender == all.rank) {
        Message& sent = steps[distance].sent;
        call.attempt([&] { appendSource(from, {source, source + run.size()}, sent.bytes, sent.segments); });
        sent.bytes += run.size() * itemBytes;
      }
      if (receiver == all.rank) {
        Message& received = steps[distance].received;
        call.attempt([&] { appendTarget(to, run, received.bytes, received.segments); });
        received.bytes += run.size() * itemBytes;
      }
    };
    const Range items = call.statuses()[receiver].items;
    if (items.empty()) continue;
    owners.forEachRun({items.begin - halo, items.begin}, std::cref(addRun));
    if (call.statuses()[receiver].flag) owners.forEachRun(items, std::cref(addRun));
    owners.forEachRun({items.end, items.end + halo}, std::cref(addRun));
  }
}

void runStep(CollectiveCall& call, ClusterState& cluster, int distance, const ShiftStep& step) {
  const Communicator& all = cluster.all;
  if (step.sent.bytes == 0 && step.received.bytes == 0) return;
  if (distance == 0) return call.attempt([&] { copySegments(step.sent.segments, step.received.segments); });
  const auto exchange = [&](std::byte* out, std::byte* in, Range window) {
    const auto count = [&](const Message& message) {
      return static_cast<int>(std::clamp<Index>(message.bytes - window.begin, 0, window.size()));
    };
    const auto peer = [&](const Message& message, int offset) {
      return count(message) > 0 ? (all.rank + offset) % all.size : MPI_PROC_NULL;
    };
    checkMpi(
        MPI_Sendrecv(out, count(step.sent), MPI_BYTE, peer(step.sent, distance), 0, in, count(step.received),
                     MPI_BYTE, peer(step.received, all.size - distance), 0, all.handle, MPI_STATUS_IGNORE),
        "moving items");
  };
  cluster.staging.transfer(call, std::max(step.sent.bytes, step.received.bytes), step.sent.segments,
                           step.received.segments, false, std::cref(exchange));
}

}  // namespace
}  // namespace detail

void mpi::Cluster::scatterBytes(const void* values, std::size_t count, detail::SpreadBytes& array) const {
  const bool anyHasHalos = [&] {
    detail::CollectiveCall call = state().beginCall("scatter");
    call.attempt([&] { array.scatter(values, count); });
    return call.agree({}, array.split().range(), array.options().halo > 0);
  }();
  if (anyHasHalos) moveBytes("scatter", array, array.split());
}

void mpi::Cluster::moveBytes(const char* name, detail::SpreadBytes& array, const Split& split) const {
  using namespace detail;
  ClusterState& cluster = state();
  CollectiveCall call = cluster.beginCall(name);
  const SpreadOptions& options = array.options();
  std::optional<SpreadBytes> moved;
  std::vector<Range> oldItems;
  std::vector<ShiftStep> steps;
  call.attempt([&] {
    oldItems.resize(size());
    steps.resize(size());
    if (split != array.split()) moved.emplace(split, options, array.itemBytes() / options.perItem);
    cluster.staging.prepare(devicesOf(split, devicesOf(array.split())));
  });
  call.agree({{"the size of an item", static_cast<Index>(array.itemBytes())},
              {"the halo", options.halo},
              {"periodic", options.periodic ? 1 : 0}},
             array.split().range());
  std::ranges::transform(call.statuses(), oldItems.begin(), &CollectiveCall::RankStatus::items);
  const Owners owners(std::move(oldItems), options.halo, options.periodic);
  call.agree({}, split.range(), moved.has_value());
  requireSameItems(owners.all(), call.allItems());

  // Moving an array to the shares that it already has exchanges the halos among this rank's devices.
  const bool updatesLocally =
      !moved && (split.size() > 1 || split.spansRanks() != array.split().spansRanks());
  if (updatesLocally) call.attempt([&] { array.moveTo(split); });
  planSteps(call, cluster.all, owners, array, moved ? *moved : array, steps);
  for (int distance = 0; distance < size(); ++distance) runStep(call, cluster, distance, steps[distance]);
  if (updatesLocally) call.attempt([&] { cluster.staging.waitForDevices(); });
  call.throwIfAnyFailed();
  if (moved) array = std::move(*moved);
}

}  // namespace gpuctx
