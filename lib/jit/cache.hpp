#pragma once

#include <optional>

#include "jit/compiler.hpp"

// The disk cache, with one file per key. Any number of processes may use it at once. Its functions do not
// throw: after a failure the source is simply compiled again.

namespace gpuctx::detail {

std::optional<CompiledCode> loadCached(const std::string& key);

/// Also removes the least recently used entries until the rest fit in `maxBytes`.
void storeCached(const std::string& key, const CompiledCode& compiled, std::size_t maxBytes);

}  // namespace gpuctx::detail
