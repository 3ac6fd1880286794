#include "copy/footprint.hpp"

#include <cstdint>

namespace gpuctx::detail {

bool Footprint::overlaps(const Footprint& other) const {
  if (width == 0 || rows == 0 || other.width == 0 || other.rows == 0) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(first);
  const auto otherBegin = reinterpret_cast<std::uintptr_t>(other.first);
  if (begin >= otherBegin + other.extent() || otherBegin >= begin + extent()) return false;
  if (other.rows < rows) return other.overlaps(*this);
  if (other.rows == 1) return true;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::uintptr_t low = begin + row * pitch;
    const std::size_t rowsBefore =
        low < otherBegin + other.width ? 0 : (low - otherBegin - other.width) / other.pitch + 1;
    if (rowsBefore < other.rows && otherBegin + rowsBefore * other.pitch < low + width) return true;
  }
  return false;
}

}  // namespace gpuctx::detail
