#pragma once

#include <functional>
#include <vector>

#include "memory.hpp"

namespace gpuctx::sim {

struct KernelLaunch;
class KernelRun;

/// One operation in a stream: a kernel, or a function with the memory that it will access.
struct Work {
  std::function<void()> run = {};
  std::vector<Access> accesses = {};
  std::shared_ptr<const KernelLaunch> kernel = {};
  bool usesPageableMemory = false;

  /// Whether it may access host memory that the simulator does not know, as a host function does.
  bool runsOnHost() const { return run && (accesses.empty() || usesPageableMemory); }
};

/// Work with its place in a stream.
struct QueuedWork {
  Work work;
  Clock after;  ///< what must have run before it starts
  std::uint64_t stream;
  std::uint64_t position;
  std::uint64_t serial;  ///< counts the work of all streams
  const char* call;
  bool isCheckedLate = false;           ///< see Note [What happens before what]
  std::shared_ptr<KernelRun> run = {};  ///< once its kernel has started
};

}  // namespace gpuctx::sim
