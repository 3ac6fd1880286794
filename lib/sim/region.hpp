#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuctx::sim {

/// Rows of bytes at a fixed pitch: an array, a strided vector, or a matrix with a leading dimension.
struct Region {
  std::uintptr_t begin = 0;
  std::size_t width = 0;
  std::size_t rows = 1;
  std::size_t pitch = 0;

  Region(const void* first, std::size_t rowBytes, std::size_t rowCount = 1, std::size_t rowPitch = 0)
      : begin(reinterpret_cast<std::uintptr_t>(first)), width(rowBytes), rows(rowCount), pitch(rowPitch) {
    if (rows > 1 && pitch > width) return;
    width = pitch = rows == 0 || width == 0 ? 0 : width + (rows - 1) * pitch;
    rows = 1;
  }

  bool empty() const { return width == 0; }
  std::size_t extent() const { return (rows - 1) * pitch + width; }
  bool operator==(const Region&) const = default;

  bool overlaps(const Region& other) const {
    if (empty() || other.empty()) return false;
    if (begin >= other.begin + other.extent() || other.begin >= begin + extent()) return false;
    if (other.rows < rows) return other.overlaps(*this);
    for (std::size_t row = 0; row < rows; ++row) {
      const std::uintptr_t low = begin + row * pitch;
      // The first row of the other that ends after `low`.
      const std::size_t first =
          low < other.begin + other.width ? 0 : (low - other.begin - other.width) / other.pitch + 1;
      if (first < other.rows && other.begin + first * other.pitch < low + width) return true;
    }
    return false;
  }
};

}  // namespace gpuctx::sim
