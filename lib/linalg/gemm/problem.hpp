#pragma once

#include <gpuctx/range.hpp>

#include <array>

// The planner of gemm works on plain data and makes no CUDA call. Its sizes and offsets count elements.
//
// Note [How a GEMM is partitioned]
// The work is an m x n x k box. The Grid gives each device a part: a rectangle of C or, if k is much larger
// than m and n, a layer of k. The Blocking cuts each part into blocks of C that fit the device's memory. The
// Schedule computes a block in two phases. First it accumulates thin slabs of k into the whole block, so that
// the GPU is busy as soon as the first slab is uploaded. Then it applies the rest of k to one panel of the
// block at a time, and downloads each finished panel at once. That rest is just deep enough to overlap the
// downloads.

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
