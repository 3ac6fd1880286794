#pragma once

#include "linalg/gemm/grid.hpp"

namespace gpuctx::detail::gemm_plan {

/// How the devices cut their boxes into blocks, slabs and panels. See Note [How a GEMM is partitioned].
struct Blocking {
  /// The blocking that uploads the fewest elements within the devices' budgets.
  static Blocking choose(const Problem& problem, const Grid& grid);

  /// A block is cut into panels along `panelAxis`. Each panel spans `residentAxis`, so all need the same tile
  /// of one operand (A for m, B for n), which stays resident on the device.
  Axis residentAxis = m;
  Axis panelAxis = n;
  Index residentAxisBlocks = 1;
  Index panelAxisBlocks = 1;
  /// The part of k that the panels apply. If slabs apply the rest, a block of C stays resident too.
  Index panelDepth = 0;

  Index firstSlabDepth = 0;
  Index maxSlabDepth = 0;
  Index panels = 1;  ///< per block

  /// The sizes of the three consecutive areas of a device's memory. `ring` is a ring buffer for slabs and
  /// panels.
  struct Memory {
    Index blockOfC;
    Index resident;
    Index ring;
  };
  std::vector<Memory> memory = {};
};

/// The leading dimension for a number of rows. Long columns are aligned.
constexpr Index padded(Index rows) { return rows < 256 ? rows : (rows + 7) / 8 * 8; }

/// The elements to reserve for a tile, whether or not it is transposed.
constexpr Index paddedSize(Index rows, Index columns) {
  return (padded(rows) * padded(columns) + 63) / 64 * 64;
}

/// Piece `index` of `count` nearly equal, aligned pieces. The last ones may be empty.
Range pieceOf(Range range, Index index, Index count);

}  // namespace gpuctx::detail::gemm_plan
