#pragma once

#include <memory>
#include <string>

#include "instruction.hpp"
#include "scope.hpp"

// The interpreter knows nothing of CUDA's API. These interfaces are all that it needs from the simulator.

namespace gpuctx::sim::ptx {

/// One instruction's access to global memory.
struct WarpAccess {
  std::size_t bytes = 0;  ///< in each lane
  bool reads = false;
  bool writes = false;
  Scope scope = Scope::none;
  bool acquires = false;
  bool releases = false;
};

/// Global memory, as one block sees it.
class GlobalMemory {
 public:
  virtual ~GlobalMemory() = default;

  /// Checks and records an access just before it is made. Returns the lanes whose access is illegal, and
  /// describes the first of them in `problem`.
  virtual Mask access(const WarpAccess& access, const Lanes& addresses, Mask lanes, std::string& problem) = 0;
  virtual void fence(Scope scope, bool acquires, bool releases) = 0;
};

/// The errors that end a thread. On a GPU, each makes the context unusable.
enum class Fault { illegalAddress, misalignedAddress, trap, assertion, deadlock };

/// The GPU that a grid runs on.
class Environment {
 public:
  virtual ~Environment() = default;

  /// A block keeps the result until it ends.
  virtual std::shared_ptr<GlobalMemory> memoryForBlock() = 0;
  /// `threads` threads have failed at an instruction. The message describes the first.
  virtual void reportFault(Fault fault, const Instruction& where, const std::string& message,
                           int threads) = 0;
  /// The device's malloc and free. `free` returns whether the address came from malloc.
  virtual Word allocate(std::size_t bytes) = 0;
  virtual bool free(Word address) = 0;
  /// The GPU's time. See Note [Time in a kernel].
  virtual Word nanoseconds() = 0;
};

}  // namespace gpuctx::sim::ptx
