#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "thread/host_cpus.hpp"
#include "thread/thread.hpp"

namespace gpuctx::detail {

/// A thread that runs one task at a time, for one caller at a time. The destructor joins it.
class Worker {
 public:
  using Task = std::function<void(std::size_t)>;

  explicit Worker(std::vector<int> cpus);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Calls `task(index)` on the thread. The task must not throw, and must live until `wait` returns.
  void start(const Task& task, std::size_t index, WaitMode mode);
  void wait() { finished_.wait(mode_); }

 private:
  /// Wakes one waiting thread, which spins for a short time before it sleeps.
  class alignas(64) Signal {
   public:
    void set();
    /// Returns once it is set, and clears it.
    void wait(WaitMode mode);

   private:
    std::atomic<bool> isSet_ = false;
    std::atomic<bool> isSleeping_ = false;
    std::mutex mutex_;
    std::condition_variable wake_;
  };

  void loop();

  const Task* task_ = nullptr;  ///< null tells the thread to exit
  std::size_t index_ = 0;
  WaitMode mode_ = WaitMode::spin;
  Signal started_;
  Signal finished_;
  Thread thread_;
};

}  // namespace gpuctx::detail
