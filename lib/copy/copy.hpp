#pragma once

#include <cstddef>

namespace gpuctx::detail {

/// What a copy moves: rows of bytes, a pitch apart on either side.
struct Block {
  std::byte* to = nullptr;
  std::size_t toPitch = 0;
  const std::byte* from = nullptr;
  std::size_t fromPitch = 0;
  std::size_t width = 0;
  std::size_t rows = 0;

  static Block line(void* to, const void* from, std::size_t bytes);
  /// Rows with no gap become one.
  static Block of(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch, std::size_t width,
                  std::size_t rows);
  /// The same for a caller's: it rejects what cannot be copied, and a copy onto itself becomes empty.
  static Block checked(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                       std::size_t width, std::size_t rows);

  std::size_t bytes() const { return width * rows; }
  std::size_t toExtent() const { return (rows - 1) * toPitch + width; }
  std::size_t fromExtent() const { return (rows - 1) * fromPitch + width; }

  /// Cuts it into pieces of at most `most` bytes: whole rows, or parts of one.
  std::size_t pieceCount(std::size_t most) const;
  Block piece(std::size_t index, std::size_t most) const;

  /// The two halves of a copy by way of a stage, where the rows lie with no gap.
  Block into(std::byte* stage) const { return of(stage, width, from, fromPitch, width, rows); }
  Block outOf(const std::byte* stage) const { return of(to, toPitch, stage, width, width, rows); }
};

/// Rows of bytes in one memory.
struct Footprint {
  const void* first;
  std::size_t width;
  std::size_t rows = 1;
  std::size_t pitch = 0;
};

/// Whether they share a byte. Rows that only interleave do not.
bool overlap(const Footprint& a, const Footprint& b);

}  // namespace gpuctx::detail
