#pragma once

#include "copy/copy.hpp"

// Single copies that are ordered with the GPUs' other work, as `copyBytes` and `copyBytesAsync` promise.

namespace gpuctx::detail {

void copyAndWait(Node& node, const Copy& copy);
void copyInStreamOrder(Node& node, const Copy& copy, cudaStream_t stream);

}  // namespace gpuctx::detail
