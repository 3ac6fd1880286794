#pragma once

#include "copy/route.hpp"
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

  /// The copies between a submatrix and a matrix with leading dimension `deviceLd` in a device's memory.
  Transfer upload(Range rowRange, Range columnRange, const Device& device, void* to, Index deviceLd) const {
    return {Block::of(to, deviceLd * elementBytes, at(rowRange.begin, columnRange.begin), ld * elementBytes,
                      rowRange.size() * elementBytes, columnRange.size()),
            memoryOf(device), location};
  }
  Transfer download(Range rowRange, Range columnRange, const Device& device, const void* from,
                    Index deviceLd) const {
    return {Block::of(at(rowRange.begin, columnRange.begin), ld * elementBytes, from, deviceLd * elementBytes,
                      rowRange.size() * elementBytes, columnRange.size()),
            location, memoryOf(device)};
  }

  /// `footprint` and `bytes` require a matrix that is not empty.
  Footprint footprint() const {
    return {data, rows * elementBytes, static_cast<std::size_t>(columns), ld * elementBytes};
  }
  std::size_t bytes() const { return ((columns - 1) * ld + rows) * elementBytes; }
};

}  // namespace gpuctx::detail
