#pragma once

#include <gpuctx/detail/rank.hpp>

#include <atomic>
#include <cstdint>

namespace gpuctx::detail {

/// Call once CUDA is initialised: from then on a fork, and the end of `main`, are noticed.
void watchProcess();

extern std::atomic<bool> forked;
[[noreturn]] void throwForked();

/// A forked child has no workers and no CUDA, and may have inherited a held lock. So this comes before any of
/// them.
inline void requireNotForked() {
  if (forked.load(std::memory_order_relaxed)) [[unlikely]]
    throwForked();
}

/// False in a forked child and once the process is exiting. Destructors then leave CUDA alone.
bool cudaIsAvailable();

class BodyStreams;

struct ThreadState {
  Device* device = nullptr;  ///< the last that gpuctx made current
  BodyStreams* body = nullptr;
  bool inBody = false;  ///< or in other code of the user's that a run waits for
  bool inShutdown = false;
  /// Rises when a body begins, and when one turns to another device. What a body makes and ends within one
  /// spell has been seen by its own device alone.
  std::uint64_t deviceEpoch = 0;
};
extern constinit thread_local ThreadState thisThread;

}  // namespace gpuctx::detail
