#include "thread/process.hpp"

#include <gpuctx/detail/rank.hpp>

#include <pthread.h>
#include <unistd.h>
#include <cstdlib>

#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

std::atomic<bool> exiting = false;

/// The main thread's thread-local objects end before any static one, however late that was made.
struct EndOfMain {
  ~EndOfMain() { exiting = true; }
};

[[gnu::constructor]] void watchMain() {
  if (gettid() != getpid()) return;
  thread_local const EndOfMain watcher;
}

}  // namespace

std::atomic<bool> forked = false;
constinit thread_local ThreadState thisThread;

void watchProcess() {
  [[maybe_unused]] static const bool once = [] {
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    // For an exit from another thread. Handlers run in reverse, so this one runs before CUDA's own.
    return std::atexit([] { exiting = true; }) == 0;
  }();
}

void throwForked() {
  throwInvalid(
      "this process was forked after gpuctx first used CUDA, which cannot work in the child; fork earlier, "
      "or exec");
}

bool cudaIsAvailable() { return !forked && !exiting; }

void requireOutsideBody(const char* call) {
  if (thisThread.inBody)
    throwInvalid("{} was called from inside a body, where it would wait for that body", call);
}

}  // namespace gpuctx::detail
