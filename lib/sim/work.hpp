#pragma once

#include <functional>
#include <vector>

#include "memory.hpp"

namespace gpuctx::sim {

/// One operation in a stream, such as a copy or a library call, and the memory that it accesses.
struct Work {
  std::function<void()> run = {};
  std::vector<Access> accesses = {};
};

}  // namespace gpuctx::sim
