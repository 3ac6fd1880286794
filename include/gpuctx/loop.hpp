#pragma once

#include <gpuctx/range.hpp>
#include <gpuctx/score.hpp>

#include <functional>
#include <limits>
#include <stop_token>

namespace gpuctx {

/// Options for `GpuContext::parallelFor` and `GpuContext::parallelSum`.
struct LoopOptions {
  /// Every chunk begins at a multiple of this number.
  Index granularity = 1;
  /// The maximum number of items in a chunk, for example because the body's scratch memory is limited. It
  /// must be at least `granularity`.
  Index maxChunk = std::numeric_limits<Index>::max();
  /// Once a stop is requested, no new chunk starts. The completed items are then the first
  /// `RunReport::items()` items.
  std::stop_token stop = {};
  /// Called as chunks finish, with the number of finished items and n. Calls come from any of the run's
  /// threads, one at a time and with increasing counts. The same restrictions apply as in a body.
  std::function<void(Index done, Index n)> progress = {};
  /// The score that sizes the first chunks, before any timings are available.
  Score score = Score::fp32;
};

}  // namespace gpuctx
