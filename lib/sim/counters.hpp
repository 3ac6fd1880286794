#pragma once

#include <string>

#include "context.hpp"

namespace gpuctx::sim {

/// Counts its owner for gpuctxSimCount during its lifetime.
class InstanceCounter {
 public:
  InstanceCounter(const char* kind, const Context& context);
  InstanceCounter(const InstanceCounter&) = delete;
  InstanceCounter& operator=(const InstanceCounter&) = delete;
  ~InstanceCounter();

 private:
  long& count_;
};

/// Counts bytes that move between two contexts. A null context means the host.
void countTraffic(const Context* to, const Context* from, std::size_t bytes);
void countWait(const Context& context);
void countInstructions(const Context& context, std::uint64_t threadInstructions);

}  // namespace gpuctx::sim
