#pragma once

#include <gpuctx/range.hpp>

namespace gpuctx {

struct SpreadOptions {
  /// Elements in each item, such as the width of a row.
  Index perItem = 1;
  /// How many items before and after its own each device keeps a copy of.
  Index halo = 0;
  /// Whether the halos at the two ends wrap around. If not they begin as zeros, and are yours to write.
  bool periodic = false;
};

}  // namespace gpuctx
