#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "device/wait_mode_scope.hpp"
#include "thread/thread.hpp"

namespace gpuctx::detail {

/// How long an idle thread spins: long enough to catch the next of back-to-back calls, since waking a sleeper
/// costs more than a small one.
constexpr std::chrono::microseconds spinTime(200);

/// Wakes one waiting thread, which spins for a short while before it sleeps.
class Signal {
 public:
  void raise();
  /// Returns once it is raised, and lowers it.
  void await(WaitMode mode);

 private:
  std::atomic<bool> raised_ = false;
  std::atomic<bool> sleeping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// Threads that run the tasks of one job side by side. They are made on first need. One caller at a time.
class Workers {
 public:
  using Task = std::function<void(std::size_t)>;

  /// Calls `task(0)` to `task(count - 1)`, each on a thread of its own, and waits. A task must not throw.
  /// If `callerHelps`, the calling thread does task 0.
  void run(std::size_t count, bool callerHelps, const Task& task);
  /// For a job with this many tasks.
  WaitMode waitModeFor(std::size_t count);
  /// Empty means the process's.
  void setCpus(std::vector<int> cpus);
  void stop();

 private:
  struct alignas(64) Worker {
    Signal start;
    std::size_t task = 0;
    std::optional<Thread> thread;
  };

  void grow(std::size_t count);
  void serve(Worker& worker);

  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<int> cpus_;
  std::size_t cpuCount_ = 0;  ///< 0 until it is needed
  std::size_t busyThreads_ = 0;
  std::atomic<WaitMode> waitMode_ = WaitMode::spin;
  const Task* task_ = nullptr;  ///< null tells a worker to end
  alignas(64) std::atomic<std::size_t> unfinished_ = 0;
  Signal done_;
};

}  // namespace gpuctx::detail
