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

/// Bytes that move between two memories; null is the host's.
void countTraffic(const Context* to, const Context* from, std::size_t bytes);
void countWait(const Context& context);

}  // namespace gpuctx::sim
