#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "thread/host_cpus.hpp"

namespace gpuctx::detail {

/// Short tasks that any threads may run, in any order. A task must neither throw nor block.
class TaskGroup {
 public:
  TaskGroup(std::size_t count, std::function<void(std::size_t)> task)
      : task_(std::move(task)), count_(count), unfinished_(count) {}

  bool isDone() const { return unfinished_.load(std::memory_order_acquire) == 0; }

 private:
  friend class HostThreadPool;

  std::function<void(std::size_t)> task_;
  std::size_t count_;
  std::size_t started_ = 0;
  std::atomic<std::size_t> unfinished_;
};

/// Threads for host work, such as memcpy to and from staging buffers, shared by any number of callers. A
/// caller that waits runs tasks too, so it makes progress even with no threads. They are created on first
/// use, and wake each other as long as there are tasks.
class HostThreadPool {
 public:
  explicit HostThreadPool(HostCpus& cpus) : cpus_(cpus) {}
  HostThreadPool(const HostThreadPool&) = delete;
  HostThreadPool& operator=(const HostThreadPool&) = delete;
  ~HostThreadPool() { stop(); }

  /// The number of threads, not counting the caller.
  std::size_t size();

  /// The group must live until it is done.
  void submit(TaskGroup& group);
  /// Runs tasks until this group is done.
  void wait(const TaskGroup& group);

  /// The library's polling loop. Calls `advance` until `isDone`. Whenever that reports no progress, this
  /// thread runs a task or yields.
  void poll(const auto& isDone, const auto& advance) {
    while (!isDone()) {
      if (!advance()) runOneOrYield();
    }
  }

  /// Runs tasks that may throw, waits for all, and rethrows the first exception.
  void forEach(std::size_t count, const std::function<void(std::size_t)>& task);

  /// Joins the threads. The next use creates new ones.
  void stop();

 private:
  void start();
  void loop();
  bool runOne();
  void runOneOrYield();
  void wakeSome();

  HostCpus& cpus_;

  /// Threads only spin on it: it is held for nanoseconds, and sleeping on it would cost microseconds.
  std::mutex groupsMutex_;
  std::deque<TaskGroup*> groups_;
  alignas(64) std::atomic<std::size_t> waitingTasks_ = 0;

  alignas(64) std::atomic<std::size_t> spinning_ = 0;
  std::atomic<std::size_t> sleeping_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex sleepMutex_;
  std::condition_variable wake_;

  std::mutex threadsMutex_;
  std::vector<std::thread> threads_;
  std::atomic<bool> started_ = false;
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace gpuctx::detail
