#pragma once

#include <gpuctx/gpuctx.h>
#include <gpuctx/context.hpp>

#include <cstdint>
#include <utility>

#include "core/bytes.hpp"

// The C interface's argument checks, and its conversion of exceptions to status codes.

namespace gpuctx::detail {

/// Thrown when a C body returns a value other than 0.
struct BodyFailure : Error {
  using Error::Error;
};

/// Stores the current exception as this thread's last error and returns its status. Call it in a catch block.
gpuctxStatus recordFailure() noexcept;
/// Returns how many calls have failed on this thread.
std::uint64_t failureCount();

/// Calls the action, and converts any exception to a status.
gpuctxStatus statusOf(const auto& action) noexcept {
  try {
    action();
    return GPUCTX_SUCCESS;
  } catch (...) {
    return recordFailure();
  }
}

/// Dereferences a pointer argument, or throws if it is null.
template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) [[unlikely]]
    throwInvalid("{} is a null pointer", name);
  return *pointer;
}

inline std::size_t toSize(std::int64_t count, const char* name) {
  requireNotNegative(count, name);
  return static_cast<std::size_t>(count);
}

inline void requireMaxCount(std::size_t needed, int maxCount) {
  if (std::cmp_greater(needed, maxCount))
    throwInvalid("maxCount is {}, but {} GPUs are active", maxCount, needed);
}

inline Score toScore(int score) {
  if (score < GPUCTX_FP32 || score > GPUCTX_BANDWIDTH)
    throwInvalid("the score is {}, but must be GPUCTX_FP32, GPUCTX_FP64 or GPUCTX_BANDWIDTH", score);
  return static_cast<Score>(score);
}

}  // namespace gpuctx::detail
