#pragma once

#include <gpuctx/export.hpp>

#include <atomic>
#include <cstdint>

namespace gpuctx {
class Device;
}

namespace gpuctx::detail {

/// Call it once CUDA is initialised or a thread is created. From then on, fork and exit are detected.
void watchProcess();

extern std::atomic<bool> forked;
[[noreturn]] void throwForked();

/// A forked child has no worker threads and no CUDA, and may have inherited a locked mutex. So this check
/// comes before any use of those.
inline void requireNotForked() {
  if (forked.load(std::memory_order_relaxed)) [[unlikely]]
    throwForked();
}

/// False in a forked child and once the process is exiting. Destructors must not call CUDA then.
bool cudaIsAvailable();

class BodyStreams;

struct ThreadState {
  Device* device = nullptr;  ///< the last one that gpuctx made current
  BodyStreams* body = nullptr;
  bool inBody = false;   ///< also true in a progress callback
  bool inScope = false;  ///< whether it has a DeviceScope
  bool inShutdown = false;
  /// Incremented when a body begins and when it switches to another device. A buffer that is allocated and
  /// freed in one epoch was used by one device only, so its free needs no cross-device wait.
  std::uint64_t deviceEpoch = 0;
};
extern constinit thread_local ThreadState thisThread;

}  // namespace gpuctx::detail
