#pragma once

#include <memory>

#include "copy/copy.hpp"

// Copies that the CPU makes, between two places in host memory.

namespace gpuctx::detail {

/// What a copy leaves in the cache of the core that makes it. `neither` is for a source with no gaps.
enum class Cached { both, source, neither };

/// On this thread.
void copyOnHost(const Copy& copy, Cached cached = Cached::both);
/// On this thread, and on the pool's too if the copy is long.
void copyOnHost(const Copy& copy, HostThreadPool& threads);

/// The same copy as tasks for a HostThreadPool.
std::unique_ptr<TaskGroup> hostCopyTasks(const Copy& copy, Cached cached);

}  // namespace gpuctx::detail
