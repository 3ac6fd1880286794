#pragma once

#include <cstddef>

namespace gpuctx::detail {

/// The bytes that some rows occupy in memory.
struct Footprint {
  const void* first;
  std::size_t width;
  std::size_t rows = 1;
  std::size_t pitch = 0;

  /// From the first byte to the last, with the gaps.
  std::size_t extent() const { return (rows - 1) * pitch + width; }
  /// Whether they share a byte. Rows that only interleave do not.
  bool overlaps(const Footprint& other) const;
};

}  // namespace gpuctx::detail
