#pragma once

#include <vector>

#include "memory/memory_ref.hpp"

namespace gpuctx::detail {

enum class Direction { upload, download };

/// Describes a copy of rows of bytes between any two kinds of memory. Every copy that gpuctx makes is one.
struct Copy {
  Copy() = default;
  /// Rows without gaps on either side become one row.
  Copy(const MemoryRef& target, const MemoryRef& source, std::size_t rowBytes, std::size_t rowCount = 1);
  /// From a user's arguments. It throws if they cannot be copied. A copy onto itself becomes an empty one.
  static Copy checked(Node& node, void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                      std::size_t width, std::size_t rows);
  /// To the device memory for an upload, and from it for a download.
  static Copy between(const MemoryRef& onDevice, const MemoryRef& onHost, Direction direction,
                      std::size_t rowBytes, std::size_t rowCount = 1);

  std::size_t bytes() const { return width * rows; }
  /// The GPU that does it by default; null for a copy within the host.
  PhysicalGpu* gpu() const { return to.gpu ? to.gpu : from.gpu; }
  bool crossesGpus() const { return to.gpu && from.gpu && to.gpu != from.gpu; }
  bool isPageableUpload() const { return from.kind == MemoryKind::pageable && to.kind == MemoryKind::device; }
  bool isPageableDownload() const {
    return to.kind == MemoryKind::pageable && from.kind == MemoryKind::device;
  }
  bool isPiecewise() const { return to.isPiecewise || from.isPiecewise; }

  /// Cuts it into pieces of at most `maxBytes`: whole rows, or parts of one.
  std::size_t pieceCount(std::size_t maxBytes) const;
  Copy piece(std::size_t index, std::size_t maxBytes) const;
  /// Cuts it where a registration ends, so that each side of a piece is wholly pinned or wholly pageable.
  std::vector<Copy> splitAtRegistrations() const;

  /// The two halves of this copy by way of a staging buffer, where the rows have no gaps.
  Copy into(std::byte* buffer) const { return {MemoryRef::pinned(buffer), from, width, rows}; }
  Copy outOf(const std::byte* buffer) const { return {to, MemoryRef::pinned(buffer), width, rows}; }

  MemoryRef to;
  MemoryRef from;
  std::size_t width = 0;
  std::size_t rows = 0;
};

}  // namespace gpuctx::detail
