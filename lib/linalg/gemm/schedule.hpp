#pragma once

#include <vector>

#include "linalg/gemm/grid.hpp"

namespace gpuctx::detail::gemm_plan {

/// A column-major matrix in a worker's device memory.
struct View {
  Index offset = 0;
  Index ld = 0;
};

/// The four streams of a worker.
enum class Stream { upload, peerCopy, compute, download };

struct Step {
  std::size_t worker = 0;
  Stream stream = Stream::upload;
  /// Earlier steps on other streams that must complete first; at most one per stream.
  std::vector<std::size_t> dependencies = {};

  /// The device memory that the step writes, or that a download reads, and which part of a matrix it holds.
  View view = {};
  Matrix matrix = Matrix::c;
  Range rows = {};
  Range columns = {};

  /// A peer copy reads `first` on worker `source`. A compute step multiplies `first` by `second` over `depth`
  /// terms or, if `depth` is 0, adds `first`.
  std::size_t source = 0;
  View first = {};
  View second = {};
  Index depth = 0;
  /// Scales the old value of C in a multiplication, and `first` in an addition.
  enum class Factor { zero, one, beta } factor = Factor::one;
};

struct Schedule {
  /// Executing the steps one at a time, in this order, gives the right result.
  std::vector<Step> steps;
  std::vector<Index> memory;  ///< the elements that each worker must allocate
};

/// `links` are those of `grid.usefulLinks()` that work without the host.
Schedule schedule(const Problem& problem, const Grid& grid, const Links& links);

}  // namespace gpuctx::detail::gemm_plan
