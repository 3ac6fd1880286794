#pragma once

#include "copy/copy.hpp"
#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// Puts a copy on a stream of the device's GPU, by the best route: CUDA's own copy, a peer link, the host if
/// there is no link, or staging buffers for pageable memory. If either side is device memory, one side must
/// be on that GPU. Pageable memory has been read or written on return.
void enqueueCopy(const Copy& copy, Device& device, StreamRef stream);

/// The last step of every route: cudaMemcpyAsync or cudaMemcpy2DAsync.
void enqueueCudaCopy(const Copy& copy, StreamRef stream);

/// Whether staging buffers and host threads are faster for this copy than CUDA alone.
bool isWorthStaging(const Copy& copy);

/// Whether CUDA's own copy has read pageable memory when it returns. A GPU that can access such memory
/// directly reads it later.
inline bool readsPageableAtOnce(const Device& device) {
  return device.properties().pageableMemoryAccessUsesHostPageTables == 0;
}

}  // namespace gpuctx::detail
