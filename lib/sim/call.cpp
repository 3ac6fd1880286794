#include "call.hpp"

#include <pthread.h>
#include <atomic>
#include <cstdint>
#include <utility>

#include "core/floating_point_scope.hpp"
#include "machine.hpp"
#include "report.hpp"

namespace gpuctx::sim {
namespace {

thread_local const char* currentCall = "";
bool forked = false;
std::atomic<int> threadCount = 0;

struct ThreadCounter {
  ThreadCounter() { ++threadCount; }
  ~ThreadCounter() { --threadCount; }
};

struct CallScope {
  CallScope() { ++callDepth; }
  ~CallScope() { --callDepth; }
};

}  // namespace

thread_local int callDepth = 0;
thread_local bool inQueuedWork = false;
thread_local cudaError_t lastError = cudaSuccess;

std::mutex& stateLock() {
  static std::mutex lock;
  return lock;
}

const char* callName() { return currentCall; }
bool isForkedChild() { return forked; }
int liveThreadCount() { return threadCount; }

cudaError_t call(const std::function<void()>& body, const char* name) {
  if (forked) return cudaErrorInitializationError;
  const CallScope inCall;
  thread_local const ThreadCounter mark;
  const detail::FloatingPointScope noTraps;  // a GPU's arithmetic raises nothing on the host
  const std::lock_guard lock(stateLock());
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { forked = true; });
  try {
    const char* outer = std::exchange(currentCall, name);
    if (inQueuedWork) {
      report(fmt::format("{}: a host function may not call CUDA", std::exchange(currentCall, outer)));
      return cudaErrorNotPermitted;
    }
    require(!driverIsMissing(), cudaErrorInsufficientDriver);
    require(!visibleListIsInvalid(), cudaErrorInvalidDevice);
    require(!gpus().empty(), cudaErrorNoDevice);
    require(!callShouldFail(name), cudaErrorUnknown);
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    return failure.status;
  }
}

cudaError_t runtimeCall(const std::function<void()>& body, const char* name) {
  const cudaError_t status = call(body, name);
  if (status != cudaSuccess && status != cudaErrorNotReady) lastError = status;
  return status;
}

void reportAndFail(const std::string& message, cudaError_t status) {
  report(fmt::format("{}: {}", currentCall, message));
  throw Failure{status};
}

/// Lets a test make operator new fail for the program but not for the simulator.
extern "C" int gpuctxSimIsInCall() { return callDepth; }

void* newHandle() {
  static std::uintptr_t next = 0x51000000;
  return reinterpret_cast<void*>(next += 16);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace gpuctx::sim
