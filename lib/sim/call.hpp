#pragma once

#include <cuda.h>
#include <driver_types.h>
#include <fmt/format.h>
#include <functional>
#include <mutex>

// The simulator's state is guarded by one lock. Every call holds it, except while it sleeps or runs queued
// work other than a kernel.

namespace gpuctx::sim {

/// Thrown to make the current API call return this status.
struct Failure {
  cudaError_t status;
};

std::mutex& stateLock();
/// The API function that this thread is in.
const char* callName();
/// How many of the threads that have called CUDA are still alive.
int liveThreadCount();
/// Whether this process is the child of a fork that came after a CUDA call.
bool isForkedChild();
/// Set while this thread runs queued work.
extern thread_local bool inQueuedWork;
/// Above 0 while this thread is inside the simulator.
extern thread_local int callDepth;
/// What cudaGetLastError returns.
extern thread_local cudaError_t lastError;

/// Runs the body of an API function under the lock.
cudaError_t call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());
/// The same for the runtime, which also stores a failure as the last error.
cudaError_t runtimeCall(const std::function<void()>& body, const char* name = __builtin_FUNCTION());

/// The same for the driver, which numbers its errors as the runtime does.
inline CUresult driverCall(const std::function<void()>& body, const char* name = __builtin_FUNCTION()) {
  return static_cast<CUresult>(call(body, name));
}

inline void require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  if (!condition) throw Failure{otherwise};
}

/// Reports a misuse of the current API call, which then returns `status`.
[[noreturn]] void reportAndFail(const std::string& message, cudaError_t status = cudaErrorInvalidValue);

/// A handle value that was never used before, so that the use of a destroyed object is always detected.
void* newHandle();

}  // namespace gpuctx::sim
