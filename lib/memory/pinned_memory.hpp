#pragma once

#include <cstdint>

namespace gpuctx::detail {

/// Whether pages that gpuctx has registered for a PinnedBuffer begin at this address.
bool isPinnedBuffer(std::uintptr_t address);

}  // namespace gpuctx::detail
