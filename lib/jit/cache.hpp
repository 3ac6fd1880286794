#pragma once

#include <optional>

#include "jit/compiler.hpp"

// The disk cache: a file for each fingerprint. Any number of processes may use it at once, and whatever goes
// wrong with it only costs a compilation.

namespace gpuctx::detail {

std::optional<Compiled> loadCached(const std::string& fingerprint);

/// Then removes the entries that were used longest ago, until all fit in `mostBytes`.
void storeCached(const std::string& fingerprint, const Compiled& compiled, std::size_t mostBytes);

}  // namespace gpuctx::detail
