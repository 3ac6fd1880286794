#pragma once

#include "copy/copy.hpp"
#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// Copies between two GPUs that have no peer link, through the source's staging buffers, as if the copy were
/// on this stream. Only streams wait for each other; the host does not block.
void enqueueCopyViaHost(const Copy& copy, StreamRef stream);

}  // namespace gpuctx::detail
