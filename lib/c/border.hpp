#pragma once

#include <gpuctx/gpuctx.h>
#include <gpuctx/context.hpp>

#include <cstdint>
#include <utility>

#include "core/bytes.hpp"

// What all calls of the C interface do on the way in and out.

namespace gpuctx::detail {

/// Thrown for a body that did not return 0.
struct BodyFailure : Error {
  using Error::Error;
};

/// In a handler: keeps the exception's message for this thread, and returns its status.
gpuctxStatus recordFailure() noexcept;
/// Rises with each failure on this thread.
std::uint64_t failuresSoFar();

gpuctxStatus statusOf(const auto& action) noexcept {
  try {
    action();
    return GPUCTX_SUCCESS;
  } catch (...) {
    return recordFailure();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) [[unlikely]]
    throwInvalid("{} is a null pointer", name);
  return *pointer;
}

inline std::size_t lengthOf(std::int64_t count, const char* name) {
  requireNotNegative(count, name);
  return static_cast<std::size_t>(count);
}

inline void requireRoom(std::size_t needed, int room) {
  if (std::cmp_greater(needed, room))
    throwInvalid("there is room for {} entries, but {} GPUs are active", room, needed);
}

inline Score scoreFrom(int score) {
  if (score < GPUCTX_FP32 || score > GPUCTX_BANDWIDTH)
    throwInvalid("the score is {}, but must be GPUCTX_FP32, GPUCTX_FP64 or GPUCTX_BANDWIDTH", score);
  return static_cast<Score>(score);
}

}  // namespace gpuctx::detail
