#pragma once

#include "copy/copy.hpp"
#include "thread/host_thread_pool.hpp"

namespace gpuctx::detail {

/// What a copy leaves in the cache of the core that makes it. `neither` is for a source with no gaps.
enum class Cached { both, source, neither };

/// On this thread.
void copyOnHost(const Block& block, Cached cached);

/// The same copy as tasks for a HostThreadPool.
TaskGroup copyChore(const Block& block, Cached cached);

}  // namespace gpuctx::detail
