#pragma once

#include "core/bytes.hpp"
#include "data/location.hpp"

namespace gpuctx::detail {

/// A column-major matrix that the user passed, with the names of its parameters for error messages.
struct MatrixArgument {
  const char* name;
  const char* ldName;
  const void* data;
  Index rows;
  Index columns;
  Index ld;
  std::size_t elementBytes;
  Location location = {};

  std::byte* at(Index row, Index column) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + (row + column * ld) * elementBytes;
  }

  void validateShape() const {
    if (ld < std::max<Index>(1, rows))
      throwInvalid("{} is {}, but must be at least {}, the number of rows of {}", ldName, ld,
                   std::max<Index>(1, rows), name);
    bytesOf(columns, bytesOf(ld, elementBytes, "rows"), "columns");
  }

  /// `footprint` and `bytes` require a matrix that is not empty.
  Footprint footprint() const {
    return {data, rows * elementBytes, static_cast<std::size_t>(columns), ld * elementBytes};
  }
  std::size_t bytes() const { return ((columns - 1) * ld + rows) * elementBytes; }
};

}  // namespace gpuctx::detail
