#pragma once

#include "linalg/gemm/schedule.hpp"

namespace gpuctx::detail::gemm_plan {

/// How all workers cut up their boxes. See Note [The shape of a product].
struct Blocking {
  /// The blocking that moves the least within the workers' budgets.
  static Blocking choose(const Problem& problem, const Grid& grid);

  /// Panels span `kept` and follow each other along `swept`. The matrix that lacks `swept` stays while they
  /// pass.
  Axis kept = m;
  Axis swept = n;
  Index keptBlocks = 1;
  Index sweptBlocks = 1;
  /// The part of k that is left for the panels. If that is not all, a block of C stays too.
  Index panelDepth = 0;

  Index firstSlab = 0;
  Index thickestSlab = 0;
  /// In each block.
  Index panels = 1;

  /// A worker's memory: what stays, and then a ring that slabs and panels pass through.
  struct Memory {
    Index blockOfC;
    Index staying;
    Index ring;
  };
  std::vector<Memory> memory = {};
};

/// The room that a matrix takes, either way round.
constexpr Index roomFor(Index rows, Index columns) { return (padded(rows) * padded(columns) + 63) / 64 * 64; }

/// Piece `index` of `count` nearly equal ones, cut at round numbers. Some may be empty.
Range pieceOf(Range range, Index index, Index count);

}  // namespace gpuctx::detail::gemm_plan
