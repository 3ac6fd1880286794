#pragma once

#include <gpuctx/buffer.hpp>

#include <functional>
#include <span>

#include "memory/memory_ref.hpp"

namespace gpuctx::detail {

/// Bytes from one device's memory to another's, or to its own.
struct Move {
  Device* to;
  void* target;
  Device* from;
  const void* source;
  std::size_t bytes;
  /// If not 0, the bytes are floats or doubles of this size, and are added to the target.
  std::size_t realBytes = 0;
};

/// Queues the moves on the main streams, side by side; those to one device happen in order. Each comes after
/// what is queued on both its devices, and before what is queued there later. No target may be another move's
/// source. `meanwhile` may queue work that touches no target and writes no source; the moves, none of which
/// adds, then run beside that. The caller has the turn.
void queueMoves(std::span<const Move> moves, const std::function<void()>& meanwhile = {});

}  // namespace gpuctx::detail
