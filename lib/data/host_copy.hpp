#pragma once

#include "data/block.hpp"
#include "run/crew.hpp"

namespace gpuctx::detail {

/// Whether the target should stay in the CPU's caches.
enum class Cache { keep, bypass, other };

/// For a copy of this size.
inline Cache cacheFor(std::size_t bytes) { return bytes < (std::size_t{16} << 20) ? Cache::keep : Cache::bypass; }

/// On this thread.
void copyOnHost(const Block& block, Cache cache);

/// The same copy as tasks for a Crew.
Chore copyChore(const Block& block, Cache cache);

}  // namespace gpuctx::detail
