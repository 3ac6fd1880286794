#pragma once

#include <gpuctx/detail/device_memory.hpp>
#include <gpuctx/detail/number.hpp>

#include <memory>
#include <vector>

namespace gpuctx::detail {

/// The type-erased implementation of DeviceScalar. Its value is `factor` times the number in `cells`, which
/// has one copy of that number per device. With no cells, the value is just `factor`.
struct GPUCTX_API LazyNumber {
  Number factor = 0;
  std::vector<std::shared_ptr<const DeviceMemory>> cells = {};

  Number value(cudaDataType type) const;
  /// Enqueues a binary operation. `operation` is '+', '*' or '/'.
  LazyNumber with(cudaDataType type, char operation, const LazyNumber& other) const;
  /// Converts from a real type to the complex type of the same precision.
  LazyNumber widened(cudaDataType realType) const;
};

}  // namespace gpuctx::detail
