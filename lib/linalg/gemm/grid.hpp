#pragma once

#include <vector>

#include "linalg/gemm/problem.hpp"

namespace gpuctx::detail::gemm_plan {

/// Which devices take part in a GEMM, and the part of the work that each gets.
struct Grid {
  struct Worker {
    std::size_t position;  ///< among the active devices
    double flopRate;       ///< per second
    double linkRate;       ///< bytes per second to or from the host
    Index budget;          ///< the elements that it may allocate
    Box box = {};
  };

  /// The grid with the shortest estimated time. It may leave out slow workers, unless `usesAll` is set.
  static Grid choose(const Problem& problem, std::vector<Worker> workers, bool usesAll);

  std::vector<Worker> workers;  ///< fastest first; none has an empty box
  bool isLayered = false;       ///< whether they split k, not C
};

using Worker = Grid::Worker;

}  // namespace gpuctx::detail::gemm_plan
