#pragma once

#include <set>
#include <vector>

#include "linalg/gemm/problem.hpp"

namespace gpuctx::detail::gemm_plan {

/// Pairs of positions in `Grid::devices`. The first of a pair reads the memory of the second.
using Links = std::set<std::pair<std::size_t, std::size_t>>;

/// What the planner knows about a device.
struct GridDevice {
  std::size_t position;  ///< among the active devices
  double flopRate;       ///< per second
  double linkRate;       ///< bytes per second to or from the host
  Index budget;          ///< the elements that it may allocate
  Box box = {};          ///< its part of the work
};

/// Which devices take part in a GEMM, and the part of the work that each gets.
struct Grid {
  /// The grid with the shortest estimated time. It may leave out slow devices, unless `usesAll` is set.
  static Grid choose(const Problem& problem, std::vector<GridDevice> devices, bool usesAll);

  /// The pairs of devices that need the same tiles of A or B.
  Links usefulLinks() const;

  std::vector<GridDevice> devices;  ///< fastest first; none has an empty box
  bool isLayered = false;           ///< whether they split k, not C
};

}  // namespace gpuctx::detail::gemm_plan
