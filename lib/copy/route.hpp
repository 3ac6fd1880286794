#pragma once

#include "copy/copy.hpp"
#include "cuda/stream_ref.hpp"
#include "memory/memory_ref.hpp"

namespace gpuctx::detail {

/// A block that is not empty, and where its two sides lie.
struct Transfer {
  Block block;
  Location to;
  Location from;

  static Transfer of(const Block& block);
  bool crossesGpus() const { return to.gpu && from.gpu && to.gpu != from.gpu; }
  bool isPiecewise() const { return to.isPiecewise || from.isPiecewise; }
  /// Cuts it where a registration ends, so that each side of a piece is wholly pinned or pageable.
  std::vector<Transfer> pieces() const;
  bool isPageableUpload() const { return from.kind == Memory::pageable && to.kind == Memory::device; }
  bool isPageableDownload() const { return to.kind == Memory::pageable && from.kind == Memory::device; }
};

/// CUDA's own copy.
void queuePlain(const Block& block, Queue queue);

/// Whether CUDA's own copy has read pageable memory when it returns. A GPU that can reach that by itself
/// reads later.
inline bool readsPageableAtOnce(const Device& device) {
  return device.properties().pageableMemoryAccessUsesHostPageTables == 0;
}

/// Whether stages and the crew would beat CUDA's own copy.
bool isWorthStaging(const Transfer& transfer);

/// Puts a transfer on a queue by the best way. The queue is of `device`'s GPU, and so is one side if either
/// is device memory. Pageable memory has been read or written on return.
void queueTransfer(const Transfer& transfer, Device& device, Queue queue);

}  // namespace gpuctx::detail
