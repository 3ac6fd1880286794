// Turns a Grid into the copies and cuBLAS calls that compute a GEMM, and the dependencies between them.
// Note [How a GEMM is partitioned] in problem.hpp defines the terms.

#pragma once

#include <vector>

#include "linalg/gemm/grid.hpp"

namespace gpuctx::detail::gemm_plan {

/// A column-major matrix in a device's device memory.
struct View {
  Index offset = 0;
  Index ld = 0;
};

/// The four streams of a device.
enum class Stream { upload, peerCopy, compute, download };

/// One copy or cuBLAS call. Its stream tells which:
///   upload    view = the caller's matrix
///   peerCopy  view = source, which is on sourceDevice
///   compute   view = alpha * a * b + factor * view or, if isAddition(), view += factor * addend
///   download  the caller's C = view
struct Step {
  std::size_t device = 0;  ///< a position in `Grid::devices`
  Stream stream = Stream::upload;
  /// Earlier steps on other streams that must complete first; at most one per stream.
  std::vector<std::size_t> dependencies = {};

  /// `view` holds these rows and columns of this matrix.
  View view = {};
  Matrix matrix = Matrix::c;
  Range rows = {};
  Range columns = {};

  std::size_t sourceDevice = 0;
  View source = {};

  View a = {};
  View b = {};
  Index depth = 0;  ///< the size along k of `a` and `b`; 0 unless the step multiplies
  View addend = {};
  enum class Factor { zero, one, beta } factor = Factor::one;

  bool isAddition() const { return stream == Stream::compute && depth == 0; }
};

struct Schedule {
  /// Executing the steps one at a time, in this order, gives the right result.
  std::vector<Step> steps;
  std::vector<Index> memory;  ///< the elements that each device must allocate
};

/// `links` are those of `grid.usefulLinks()` that work without the host.
Schedule schedule(const Problem& problem, const Grid& grid, const Links& links);

}  // namespace gpuctx::detail::gemm_plan
