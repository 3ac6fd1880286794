#include "copy/copy.hpp"

#include <algorithm>
#include <cstdint>

#include "core/bytes.hpp"

namespace gpuctx::detail {
namespace {

std::uintptr_t beginOf(const Footprint& side) { return reinterpret_cast<std::uintptr_t>(side.first); }
std::uintptr_t endOf(const Footprint& side) {
  return beginOf(side) + (side.rows - 1) * side.pitch + side.width;
}

void validate(const Footprint& side, const char* name) {
  if (!side.first) throwInvalid("the {} of a copy is a null pointer", name);
  if (side.pitch < side.width)
    throwInvalid("the {}'s pitch is {} bytes, less than the {} bytes of a row", name, side.pitch, side.width);
  std::intptr_t end = 0;
  if (__builtin_mul_overflow(side.rows - 1, side.pitch, &end) ||
      __builtin_add_overflow(end, side.width, &end) || __builtin_add_overflow(end, beginOf(side), &end)) {
    throwInvalid("{} rows of {} bytes at a pitch of {} run past the end of memory", side.rows, side.width,
                 side.pitch);
  }
}

}  // namespace

bool overlap(const Footprint& a, const Footprint& b) {
  if (a.width == 0 || a.rows == 0 || b.width == 0 || b.rows == 0) return false;
  if (beginOf(a) >= endOf(b) || beginOf(b) >= endOf(a)) return false;
  if (b.rows < a.rows) return overlap(b, a);
  if (b.rows == 1) return true;
  for (std::size_t row = 0; row < a.rows; ++row) {
    const std::uintptr_t low = beginOf(a) + row * a.pitch;
    const std::size_t rowsBefore =
        low < beginOf(b) + b.width ? 0 : (low - beginOf(b) - b.width) / b.pitch + 1;
    if (rowsBefore < b.rows && beginOf(b) + rowsBefore * b.pitch < low + a.width) return true;
  }
  return false;
}

Block Block::line(void* to, const void* from, std::size_t bytes) {
  return {static_cast<std::byte*>(to), bytes, static_cast<const std::byte*>(from), bytes, bytes, 1};
}

Block Block::checked(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                     std::size_t width, std::size_t rows) {
  if (width == 0 || rows == 0) return {};
  if (rows == 1) toPitch = fromPitch = width;
  const Footprint target{to, width, rows, toPitch};
  const Footprint source{from, width, rows, fromPitch};
  validate(target, "target");
  validate(source, "source");
  if (to == from && toPitch == fromPitch) return {};
  if (overlap(target, source))
    throwInvalid("the target {} and the source {} of a copy partly overlap", to, from);
  return of(to, toPitch, from, fromPitch, width, rows);
}

Block Block::of(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch, std::size_t width,
                std::size_t rows) {
  if (toPitch == width && fromPitch == width) return line(to, from, width * rows);
  return {static_cast<std::byte*>(to), toPitch, static_cast<const std::byte*>(from), fromPitch, width, rows};
}

std::size_t Block::pieceCount(std::size_t most) const {
  if (bytes() == 0) return 0;
  return width > most ? rows * divideUp(width, most) : divideUp(rows, most / width);
}

Block Block::piece(std::size_t index, std::size_t most) const {
  if (width > most) {
    const std::size_t perRow = divideUp(width, most);
    const std::size_t row = index / perRow;
    const std::size_t offset = index % perRow * most;
    return line(to + row * toPitch + offset, from + row * fromPitch + offset, std::min(most, width - offset));
  }
  const std::size_t row = index * (most / width);
  return {to + row * toPitch, toPitch, from + row * fromPitch,
          fromPitch,          width,   std::min(most / width, rows - row)};
}

}  // namespace gpuctx::detail
