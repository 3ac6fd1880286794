#pragma once

#include <gpuctx/range.hpp>

namespace gpuctx {

/// The shape of a SpreadArray's items and halos.
struct SpreadOptions {
  /// The number of elements in each item, such as the width of a row.
  Index perItem = 1;
  /// The number of neighbouring items that each device keeps a copy of, on each side of its own items.
  Index halo = 0;
  /// Whether the halos at the two ends of the array wrap around. If not, they start as zeros and you may
  /// write boundary values to them.
  bool periodic = false;
};

}  // namespace gpuctx
