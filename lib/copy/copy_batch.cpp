#include "copy/copy_batch.hpp"

#include <gpuctx/context.hpp>
#include <gpuctx/per_device.hpp>

#include <cublas_v2.h>
#include <algorithm>
#include <set>

#include "copy/route.hpp"
#include "copy/staging.hpp"
#include "device/handle_scope.hpp"

namespace gpuctx::detail {
namespace {

/// A device's points before and after the moves. They serve whoever has the turn.
struct MovePoints {
  explicit MovePoints(Device& device) : ready(Queue::mainOf(device)), done(Queue::mainOf(device)) {}
  static MovePoints& of(Device* device) {
    static const auto& all = *new PerDevice<MovePoints>;
    return all[*device];
  }
  Point ready, done;
};

/// With the target's device current.
void copy(const Move& move, void* target, Queue queue) {
  const Transfer transfer{Block::line(target, move.source, move.bytes), memoryOf(*move.to),
                          memoryOf(*move.from)};
  queueTransfer(transfer, *move.to, queue);
}

template <class Real, class Axpy>
void add(Axpy axpy, const Move& move, const void* terms) {
  const Real one = 1;
  check(axpy(move.to->cublas(), static_cast<Index>(move.bytes / sizeof(Real)), &one,
             static_cast<const Real*>(terms), 1, static_cast<Real*>(move.target), 1),
        "adding arrays");
}

void carryOut(const Move& move, Queue queue) {
  const DeviceGuard guard(*move.to);
  if (move.realBytes == 0) return copy(move, move.target, queue);
  const bool direct = move.to->openPeer(*move.from).direct();
  const DeviceMemory landed(*move.to, nullptr, direct ? 0 : static_cast<Index>(move.bytes), 1);
  if (!direct) copy(move, landed.data(), queue);
  const void* terms = direct ? move.source : landed.data();
  const HandleScope handles(*move.to);
  move.realBytes == sizeof(float) ? add<float>(cublasSaxpy_64, move, terms)
                                  : add<double>(cublasDaxpy_64, move, terms);
}

}  // namespace

void queueMoves(std::span<const Move> moves, const std::function<void()>& meanwhile) {
  // The main stream of `second` has a stake in what arrives at `first`.
  std::set<std::pair<Device*, Device*>> pairs;
  std::set<Device*> targets;
  std::set<Device*> others;
  for (const Move& move : moves) {
    if (move.bytes == 0) continue;
    move.to->openPeer(*move.from);
    if (move.to != move.from) pairs.emplace(move.to, move.from);
    if (meanwhile) pairs.emplace(move.to, move.to);
  }
  const auto inlet = [&](Device* to) {
    return meanwhile ? Staging::of(*to).across.queue() : Queue::mainOf(*to);
  };
  // All are marked before any is held back, so that no device waits for another's moves.
  std::vector<Queue> inlets;
  for (const auto& [to, other] : pairs) {
    if (others.insert(other).second) MovePoints::of(other).ready.moveTo(Queue::mainOf(*other));
    if (targets.insert(to).second) inlets.push_back(inlet(to));
  }
  if (meanwhile) meanwhile();
  for (const auto& [to, other] : pairs) MovePoints::of(other).ready.holdBack(inlet(to));

  leavingNothingQueued(inlets, [&] {
    for (const Move& move : moves) {
      if (move.bytes > 0) carryOut(move, inlet(move.to));
    }
    for (Device* to : targets) MovePoints::of(to).done.moveTo(inlet(to));
    for (const auto& [to, other] : pairs) MovePoints::of(to).done.holdBack(Queue::mainOf(*other));
  });
}

}  // namespace gpuctx::detail
