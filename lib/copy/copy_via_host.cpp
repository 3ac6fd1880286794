#include "copy/copy_via_host.hpp"

#include <gpuctx/per_device.hpp>

#include <optional>

#include "copy/route.hpp"
#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

/// Kept by each GPU's first device.
const PerDevice<Relay>& relays() {
  static const auto& all = *new PerDevice<Relay>;
  return all;
}

/// Where a GPU takes in what is relayed to it. It is not Staging's, whose uploads must not wait for other
/// GPUs.
Queue inletOf(const PhysicalGpu& gpu) {
  static const auto& all = *new PerDevice<SideStream>;
  return all[*gpu.devices.front()].queue();
}

}  // namespace

std::size_t Relay::bytesHeld(const PhysicalGpu& gpu) {
  return relays().has(*gpu.devices.front()) ? bytes : 0;
}

void Relay::copy(const Block& block, const PhysicalGpu& to, const PhysicalGpu& from, Queue carrier) {
  if (isCaptured(carrier)) {
    throwInvalid("a copy from GPU {} to GPU {} goes through the host, and so cannot be captured in a graph",
                 from.devices.front()->id(), to.devices.front()->id());
  }
  const Queue in = inletOf(to);
  Relay& relay = relays()[*from.devices.front()];
  const std::lock_guard lock(relay.mutex_);
  leavingNothingQueued(std::array{relay.out_.queue(), in}, [&] { relay.send(block, in, carrier); });
}

void Relay::send(const Block& block, Queue in, Queue carrier) {
  const Queue out = out_.queue();
  order(carrier, out);
  std::array<std::optional<Point>, bytes / stageBytes> emptied;
  const std::size_t count = block.pieceCount(stageBytes);
  for (std::size_t i = 0; i < count; ++i) {
    const Block piece = block.piece(i, stageBytes);
    const std::size_t slot = i % stages_.size();
    if (const std::optional<Point>& last = emptied[slot]) last->holdBack(out);
    queuePlain(piece.into(stages_[slot].data()), out);
    order(out, in);
    queuePlain(piece.outOf(stages_[slot].data()), in);
    const Point& arrived = emptied[slot].emplace(in);
    if (i + 1 < count) continue;
    arrived.holdBack(out);
    arrived.holdBack(carrier);
  }
}

}  // namespace gpuctx::detail
