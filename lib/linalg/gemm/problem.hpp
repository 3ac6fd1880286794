#pragma once

#include <gpuctx/range.hpp>

#include <array>

// The planner of gemm works on plain data and makes no CUDA call. Its sizes and offsets count elements.
//
// Note [How a GEMM is partitioned]
// C has m rows and n columns, and each of its elements is a sum of k products. A box is a range on each of
// these three axes, and its depth is its size along k.
//
// The Grid gives each device a box: a rectangle of C over all of k or, if k is much larger than m and n, a
// layer, which is all of C over a range of k. The Blocking cuts that box into blocks: smaller rectangles of C
// that the device has the memory to compute. The Schedule computes a block in two phases:
// 1. Slabs. A slab is the whole block over a short range of k, so the GPU is busy as soon as the first one is
//    uploaded. Their products accumulate in the device's block of C.
// 2. Panels. A panel is some rows or some columns of the block, over the rest of k, and is downloaded as soon
//    as it is finished. That rest is just deep enough for the compute to overlap the downloads.
//
// All panels of a block need the same part of A or of B, which stays on the device and is called resident.
// What only one slab or panel needs goes to the ring, a ring buffer in the device's memory.

namespace gpuctx::detail::gemm_plan {

enum Axis { m, n, k };
enum class Matrix { a, b, c };
using Box = std::array<Range, 3>;

struct Problem {
  std::array<Index, 3> size;
  bool transposesA;
  bool transposesB;
  bool readsC;
  Index elementBytes;
  double flopsPerTerm;

  /// The axes along the rows and the columns of a matrix, as it is stored.
  std::array<Axis, 2> axesOf(Matrix matrix) const {
    if (matrix == Matrix::c) return {m, n};
    if (matrix == Matrix::a) return transposesA ? std::array{k, m} : std::array{m, k};
    return transposesB ? std::array{n, k} : std::array{k, n};
  }
};

}  // namespace gpuctx::detail::gemm_plan
