#pragma once

#include <gpuctx/range.hpp>

#include "core/errors.hpp"

namespace gpuctx::detail {

/// An argument that must be the same on all ranks.
struct Common {
  const char* name;
  Index value;
};

/// `first` is what rank 0 has.
inline void requireSame(const char* call, Common first, Index value, int rank) {
  if (value != first.value) [[unlikely]]
    throwInvalid("in {}, {} is {} on rank {}, but {} on rank 0", call, first.name, value, rank, first.value);
}

}  // namespace gpuctx::detail
