#pragma once

#include <stdexcept>

namespace gpuctx::sim::ptx {

/// Thrown for PTX that is malformed, or that needs something that the interpreter lacks.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace gpuctx::sim::ptx
