#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// How threads wait for each other and for their GPUs.
enum class WaitMode {
  spin,   ///< each has a CPU
  yield,  ///< they share CPUs, so one that spun would keep the others from queueing their work
  sleep,  ///< they share a quota of CPU time, which even yielding would use up
};

/// The CPUs that gpuctx's threads run on. Thread-safe.
class HostCpus {
 public:
  /// Applies to threads that are created later. Empty, as at first, means all that the process was given.
  /// Throws if the system does not let a thread run on one of them.
  void set(std::span<const int> cpus);
  std::vector<int> list();

  /// How many threads can be busy at once, within the control group's quota of CPU time.
  std::size_t maxBusyThreads();
  WaitMode waitModeFor(std::size_t threads);

  /// The threads of all runs in progress.
  std::atomic<std::size_t> runningThreads = 0;

 private:
  /// With the mutex locked.
  void resolve();

  std::mutex mutex_;
  std::vector<int> cpus_;
  std::size_t maxBusyThreads_ = 0;  ///< 0 until `resolve`
};

/// Sets the affinity of the calling thread. Returns false if the system refuses.
bool setThreadAffinity(std::span<const int> cpus);

}  // namespace gpuctx::detail
