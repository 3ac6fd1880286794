#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gpuctx::detail {

/// Short tasks that any threads may do, in any order. A task neither throws nor blocks.
class TaskGroup {
 public:
  TaskGroup(std::size_t count, std::function<void(std::size_t)> task)
      : task_(std::move(task)), count_(count), unfinished_(count) {}

  bool done() const { return unfinished_.load(std::memory_order_acquire) == 0; }

 private:
  friend class HostThreadPool;
  std::function<void(std::size_t)> task_;
  std::size_t count_;
  std::size_t taken_ = 0;
  std::atomic<std::size_t> unfinished_;
};

/// Threads that help any number of callers with their chores. A caller that waits does tasks too, so it never
/// depends on the crew. The threads are made on first need, and wake each other as far as there is work.
class HostThreadPool {
 public:
  /// How many threads there are to help a caller.
  std::size_t size();
  /// The chore must live until it is done.
  TaskGroup& post(TaskGroup& chore);
  /// Does one task of the oldest chore; false if there is none.
  bool help();
  /// Helps until a chore is done.
  void finish(const TaskGroup& chore);
  /// Does tasks that may throw, and throws the first failure once all have ended.
  void forEach(std::size_t count, const std::function<void(std::size_t)>& task);

  /// Empty means the process's.
  void setCpus(std::vector<int> cpus);
  void stop();

 private:
  void start();
  void serve();
  void wakeSome();

  /// Only ever spun on: it is held for nanoseconds, and a thread that slept on it would lose microseconds.
  std::mutex choresMutex_;
  std::deque<TaskGroup*> chores_;
  alignas(64) std::atomic<std::size_t> waitingTasks_ = 0;

  alignas(64) std::atomic<std::size_t> spinning_ = 0;
  std::atomic<std::size_t> sleeping_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex sleepMutex_;
  std::condition_variable wake_;

  std::mutex lifeMutex_;
  std::vector<int> cpus_;
  std::vector<std::thread> threads_;
  std::atomic<bool> started_ = false;
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace gpuctx::detail
