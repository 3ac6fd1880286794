#pragma once

#include <gpuctx/detail/device_memory.hpp>
#include <gpuctx/detail/number.hpp>

#include <memory>
#include <vector>

namespace gpuctx::detail {

/// DeviceScalar without the type: a factor, times the value that each cell holds if there are any.
struct GPUCTX_API LazyNumber {
  Number factor = 0;
  std::vector<std::shared_ptr<const DeviceMemory>> cells = {};

  Number value(cudaDataType type) const;
  /// `operation` is '+', '*' or '/'.
  LazyNumber with(cudaDataType type, char operation, const LazyNumber& other) const;
  /// From a real type to its complex one.
  LazyNumber widened(cudaDataType realType) const;
};

}  // namespace gpuctx::detail
