#pragma once

#include <gpuctx/range.hpp>

#include <array>
#include <functional>
#include <span>
#include <vector>

// The plan of a product: arithmetic only, with no CUDA. Sizes and offsets count elements.
//
// Note [The shape of a product]
// The work is a box, m x n x k. Each device gets a part: a cell of a grid over C or, if the product is deep,
// a layer of k. It does its part in blocks of C that fit its memory, and each block in two phases. First,
// thin slabs of k add to the whole block, so that the GPU is busy as soon as the first has arrived. Then the
// rest of k is done panel by panel, and each panel leaves at once. That rest is just deep enough to hide the
// way home.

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

  /// The axes of a matrix's rows and columns as it is stored.
  std::array<Axis, 2> axesOf(Matrix matrix) const {
    if (matrix == Matrix::c) return {m, n};
    if (matrix == Matrix::a) return transposesA ? std::array{k, m} : std::array{m, k};
    return transposesB ? std::array{n, k} : std::array{k, n};
  }
};

struct Worker {
  std::size_t position;  ///< among the active devices
  double flopRate;
  double linkRate;  ///< bytes a second, each way
  Index budget;
  Box box = {};
};

struct Grid {
  std::vector<Worker> workers;  ///< none has an empty box
  bool isLayered = false;
};

/// The grid that should finish soonest: of the fastest few, or of all if `usesAll`.
Grid chooseGrid(const Problem& problem, std::vector<Worker> workers, bool usesAll);

/// The leading dimension for so many rows: long columns are aligned.
constexpr Index padded(Index rows) { return rows < 256 ? rows : (rows + 7) / 8 * 8; }

/// A matrix in a worker's memory.
struct View {
  Index offset = 0;
  Index ld = 0;
};

/// Each worker has a stream for each of these.
enum class Track { load, pull, compute, store };

struct Step {
  std::size_t worker = 0;
  Track track = Track::load;
  /// Earlier steps that must be complete, at most one for each track of a worker.
  std::vector<std::size_t> after = {};

  /// What it writes or, for a store, reads; and where that lies in the host's matrix.
  View view = {};
  Matrix matrix = Matrix::c;
  Range rows = {};
  Range columns = {};

  /// A pull copies from `first` of worker `source`. A product multiplies `first` by `second`, `depth` deep,
  /// and a compute step with no depth adds `first`.
  std::size_t source = 0;
  View first = {};
  View second = {};
  Index depth = 0;
  /// On what a product finds in C, or on what is added.
  enum class Factor { zero, one, beta } factor = Factor::one;
};

struct Schedule {
  /// In an order in which they could be done one by one.
  std::vector<Step> steps;
  std::vector<Index> memory;  ///< by worker
};

/// `isLinked(to, from)` tells whether one worker can read another's memory without the host.
Schedule schedule(const Problem& problem, const Grid& grid,
                  const std::function<bool(std::size_t, std::size_t)>& isLinked);

}  // namespace gpuctx::detail::gemm_plan
