#pragma once

#include "copy/copy.hpp"
#include "copy/footprint.hpp"
#include "core/bytes.hpp"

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
  MemoryRef memory = {};

  std::byte* at(Index row, Index column) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + (row + column * ld) * elementBytes;
  }

  void validateShape() const {
    if (ld < std::max<Index>(1, rows))
      throwInvalid("{} is {}, but must be at least {}, the number of rows of {}", ldName, ld,
                   std::max<Index>(1, rows), name);
    bytesOf(columns, bytesOf(ld, elementBytes, "rows"), "columns");
  }

  /// The copy between a submatrix and a matrix with leading dimension `deviceLd` in a device's memory.
  Copy copy(Direction direction, Range rowRange, Range columnRange, Device& device, const void* onDevice,
            Index deviceLd) const {
    return Copy::between(MemoryRef::ownedBy(device, onDevice, deviceLd * elementBytes),
                         memory.at(at(rowRange.begin, columnRange.begin), ld * elementBytes), direction,
                         rowRange.size() * elementBytes, columnRange.size());
  }

  /// `footprint` and `bytes` require a matrix that is not empty.
  Footprint footprint() const {
    return {data, rows * elementBytes, static_cast<std::size_t>(columns), ld * elementBytes};
  }
  std::size_t bytes() const { return footprint().extent(); }
};

}  // namespace gpuctx::detail
