#pragma once

#include <cuda.h>
#include <span>
#include <vector>

#include "run/job.hpp"

namespace gpuctx::detail {

/// How the threads of a run wait, for each other and for their GPUs.
enum class WaitMode {
  spin,   ///< each has a CPU
  yield,  ///< they share CPUs, so one that spun would keep the others from queueing their work
  sleep,  ///< they share a quota of CPU time, which even yielding would use up
};

/// Makes CUDA's own waits on the parts' GPUs follow a mode, those in the user's bodies too. At its end the
/// contexts have their flags back. CUDA alone would spin, since it counts the machine's CPUs.
class WaitModeScope {
 public:
  WaitModeScope(std::span<const Part> parts, WaitMode mode);
  WaitModeScope(const WaitModeScope&) = delete;
  WaitModeScope& operator=(const WaitModeScope&) = delete;
  ~WaitModeScope();

 private:
  struct Change {
    CUcontext context;
    unsigned before;
    unsigned during;
  };
  std::vector<Change> changes_;
};

}  // namespace gpuctx::detail
