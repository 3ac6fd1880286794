#pragma once

#include <gpuctx/range.hpp>

#include <cstddef>

#include "core/errors.hpp"

namespace gpuctx::detail {

/// Arrays that share one allocation each begin at a multiple of this, as CUDA's own do.
inline constexpr std::size_t partAlignment = 256;

/// The size of `count` things of `each` bytes, which must fit an Index. `what` names them: "elements".
inline std::size_t bytesOf(Index count, std::size_t each, const char* what) {
  if (count < 0) throwInvalid("the number of {} is {}, but must not be negative", what, count);
  Index bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes))
    throwInvalid("{} {} of {} bytes each are more bytes than can be counted", count, what, each);
  return static_cast<std::size_t>(bytes);
}

inline void requireNotNegative(Index value, const char* name) {
  if (value < 0) throwInvalid("{} is {}, but must not be negative", name, value);
}

/// For a count of things in a whole, such as elements per item.
inline void requirePositive(Index value, const char* name) {
  if (value < 1) throwInvalid("{} is {}, but must be at least 1", name, value);
}

template <class Integer>
constexpr Integer divideUp(Integer total, Integer part) {
  return total / part + (total % part != 0);
}

}  // namespace gpuctx::detail
