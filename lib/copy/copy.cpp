#include "copy/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "copy/footprint.hpp"
#include "core/bytes.hpp"

namespace gpuctx::detail {
namespace {

void validate(const Footprint& side, const char* name) {
  if (!side.first) throwInvalid("the {} of a copy is a null pointer", name);
  if (side.pitch < side.width)
    throwInvalid("the {}'s pitch is {} bytes, less than the {} bytes of a row", name, side.pitch, side.width);
  std::intptr_t end = 0;
  if (__builtin_mul_overflow(side.rows - 1, side.pitch, &end) ||
      __builtin_add_overflow(end, side.width, &end) ||
      __builtin_add_overflow(end, reinterpret_cast<std::uintptr_t>(side.first), &end)) {
    throwInvalid("{} rows of {} bytes at a pitch of {} run past the end of memory", side.rows, side.width,
                 side.pitch);
  }
}

/// Narrows piecewise memory to the registration or the pageable memory at its address. Returns how many bytes
/// a copy may span from there.
std::size_t narrow(MemoryRef& side) {
  if (!std::exchange(side.isPiecewise, false)) return SIZE_MAX;
  if (const std::size_t bytes = side.pinnedBytes(); bytes > 0) return bytes;
  side.kind = MemoryKind::pageable;
  return SIZE_MAX;
}

}  // namespace

Copy::Copy(const MemoryRef& target, const MemoryRef& source, std::size_t rowBytes, std::size_t rowCount)
    : to(target), from(source), width(rowBytes), rows(rowCount) {
  if (to.pitch == 0) to.pitch = width;
  if (from.pitch == 0) from.pitch = width;
  if (rows > 1 && (to.pitch != width || from.pitch != width)) return;
  to.pitch = from.pitch = width = bytes();
  rows = 1;
}

Copy Copy::checked(Node& node, void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                   std::size_t width, std::size_t rows) {
  if (rows == 1) toPitch = fromPitch = width;
  const Footprint target{to, width, rows, toPitch};
  const Footprint source{from, width, rows, fromPitch};
  validate(target, "target");
  validate(source, "source");
  if (to == from && toPitch == fromPitch) return {};
  if (target.overlaps(source))
    throwInvalid("the target {} and the source {} of a copy partly overlap", to, from);
  return {MemoryRef::locate(node, to, target.extent(), "the target of a copy").at(to, toPitch),
          MemoryRef::locate(node, from, source.extent(), "the source of a copy").at(from, fromPitch), width,
          rows};
}

Copy Copy::between(const MemoryRef& onDevice, const MemoryRef& onHost, Direction direction,
                   std::size_t rowBytes, std::size_t rowCount) {
  if (direction == Direction::upload) return {onDevice, onHost, rowBytes, rowCount};
  return {onHost, onDevice, rowBytes, rowCount};
}

std::size_t Copy::pieceCount(std::size_t maxBytes) const {
  if (bytes() == 0) return 0;
  return width > maxBytes ? rows * divideUp(width, maxBytes) : divideUp(rows, maxBytes / width);
}

Copy Copy::piece(std::size_t index, std::size_t maxBytes) const {
  if (width > maxBytes) {
    const std::size_t perRow = divideUp(width, maxBytes);
    const std::size_t row = index / perRow;
    const std::size_t offset = index % perRow * maxBytes;
    return {to + (row * to.pitch + offset), from + (row * from.pitch + offset),
            std::min(maxBytes, width - offset)};
  }
  const std::size_t row = index * (maxBytes / width);
  return {to + row * to.pitch, from + row * from.pitch, width, std::min(maxBytes / width, rows - row)};
}

std::vector<Copy> Copy::splitAtRegistrations() const {
  std::vector<Copy> pieces;
  for (std::size_t row = 0, offset = 0; row < rows;) {
    MemoryRef target = to + (row * to.pitch + offset);
    MemoryRef source = from + (row * from.pitch + offset);
    const std::size_t toBytes = narrow(target);
    const std::size_t fromBytes = narrow(source);
    const std::size_t pieceWidth = std::min({width - offset, toBytes, fromBytes});
    const std::size_t pieceRows =
        pieceWidth < width
            ? 1
            : 1 + std::min({rows - row - 1, (toBytes - width) / to.pitch, (fromBytes - width) / from.pitch});
    pieces.emplace_back(target, source, pieceWidth, pieceRows);
    offset = (offset + pieceWidth) % width;
    if (offset == 0) row += pieceRows;
  }
  return pieces;
}

}  // namespace gpuctx::detail
