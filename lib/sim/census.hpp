#pragma once

#include <string>

#include "context.hpp"

namespace gpuctx::sim {

/// Counts an object for gpuctxSimCount while it lives.
class Counted {
 public:
  Counted(const char* kind, const Context& context);
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted();

 private:
  long& count_;
};

}  // namespace gpuctx::sim
