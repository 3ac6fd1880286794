#pragma once

#include <gpuctx/range.hpp>
#include <gpuctx/score.hpp>

#include <functional>
#include <limits>
#include <stop_token>

namespace gpuctx {

/// For `parallelFor` and `parallelSum`.
struct LoopOptions {
  /// Every chunk begins at a multiple of it.
  Index granularity = 1;
  /// The most items in a chunk, as when a body has scratch memory for only so many. At least the granularity.
  Index maxChunk = std::numeric_limits<Index>::max();
  /// Once a stop is requested no new chunk starts. The items done are then the first `report.items()`.
  std::stop_token stop = {};
  /// Called with the items finished and n, as chunks finish: from any of the run's threads, one call at a
  /// time, with rising counts. It is bound by the same rules as a body.
  std::function<void(Index done, Index n)> progress = {};
  /// The score that sizes the first chunks, until there are timings.
  Score score = Score::fp32;
};

}  // namespace gpuctx
