#include "thread/host_thread_pool.hpp"

#include <pthread.h>

#include <algorithm>

#include "core/first_error.hpp"
#include "core/tuning.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {

std::size_t HostThreadPool::size() {
  if (!started_) start();
  return size_;
}

void HostThreadPool::start() {
  const std::lock_guard lock(threadsMutex_);
  if (started_) return;
  watchProcess();  // a forked child has none of these threads, even on a machine with no GPU
  const std::size_t wanted = std::min(tuning::maxHostThreads, cpus_.maxBusyThreads() - 1);
  try {
    while (threads_.size() < wanted) {
      threads_.emplace_back([this, cpus = cpus_.list()] {
        setThreadAffinity(cpus);
        loop();
      });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads only take longer
  }
  size_ = threads_.size();
  started_ = true;
}

void HostThreadPool::submit(TaskGroup& group) {
  if (group.count_ == 0) return;
  if (!started_ && group.count_ > 1) start();
  {
    while (!groupsMutex_.try_lock()) std::this_thread::yield();
    const std::lock_guard lock(groupsMutex_, std::adopt_lock);
    groups_.push_back(&group);
    waitingTasks_ += group.count_;
  }
  wakeSome();
}

/// Waking a thread takes microseconds, so each thread wakes at most two others. One task is left for the
/// caller. A lost wake-up costs only time.
void HostThreadPool::wakeSome() {
  for (std::size_t woken = 0; woken < 2 && sleeping_ > woken && waitingTasks_ > spinning_ + woken + 1;
       ++woken)
    wake_.notify_one();
}

/// Runs a task of the oldest group. Returns false if there is none, or another thread holds the mutex.
bool HostThreadPool::runOne() {
  if (waitingTasks_.load(std::memory_order_relaxed) == 0) return false;
  std::unique_lock lock(groupsMutex_, std::try_to_lock);
  if (!lock || groups_.empty()) return false;
  TaskGroup& group = *groups_.front();
  const std::size_t task = group.started_++;
  if (group.started_ == group.count_) groups_.pop_front();
  --waitingTasks_;
  lock.unlock();
  group.task_(task);
  group.unfinished_.fetch_sub(1, std::memory_order_release);
  return true;
}

void HostThreadPool::runOneOrYield() {
  if (!runOne()) std::this_thread::yield();
}

void HostThreadPool::wait(const TaskGroup& group) {
  while (!group.isDone()) runOneOrYield();
}

void HostThreadPool::forEach(std::size_t count, const std::function<void(std::size_t)>& task) {
  FirstError error;
  TaskGroup group(count, [&](std::size_t index) {
    if (!error.failed()) error.attempt([&] { task(index); });
  });
  submit(group);
  wait(group);
  error.rethrow();
}

void HostThreadPool::loop() {
  pthread_setname_np(pthread_self(), "gpuctx-copy");
  while (!stopping_) {
    ++spinning_;
    const auto deadline = std::chrono::steady_clock::now() + tuning::spinTime;
    while (waitingTasks_ == 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    --spinning_;
    if (waitingTasks_ > 0) {
      runOneOrYield();
      while (!stopping_ && runOne()) {
      }
      continue;
    }
    std::unique_lock lock(sleepMutex_);
    ++sleeping_;
    if (!stopping_) wake_.wait(lock);
    --sleeping_;
    lock.unlock();
    wakeSome();
  }
}

void HostThreadPool::stop() {
  const std::lock_guard lock(threadsMutex_);
  {
    const std::lock_guard sleepLock(sleepMutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  started_ = stopping_ = false;
}

}  // namespace gpuctx::detail
