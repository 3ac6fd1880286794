#include "thread/host_thread_pool.hpp"

#include <pthread.h>
#include <algorithm>

#include "thread/host_cpus.hpp"
#include "thread/process.hpp"
#include "thread/worker.hpp"

namespace gpuctx::detail {
namespace {

/// With their caller, enough to use all of a node's memory bandwidth.
constexpr std::size_t mostThreads = 31;

}  // namespace

std::size_t HostThreadPool::size() {
  if (!started_) start();
  return size_;
}

void HostThreadPool::start() {
  const std::lock_guard lock(lifeMutex_);
  if (started_) return;
  watchProcess();  // a forked child has none of these threads, even on a machine with no GPU
  const std::vector<int> cpus = cpus_.empty() ? processCpus() : cpus_;
  const std::size_t wanted = std::min(mostThreads, busyThreads(cpus) - 1);
  try {
    while (threads_.size() < wanted) {
      threads_.emplace_back([this, cpus] {
        runOn(cpus);
        serve();
      });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads only take longer
  }
  size_ = threads_.size();
  started_ = true;
}

TaskGroup& HostThreadPool::post(TaskGroup& chore) {
  if (chore.count_ == 0) return chore;
  if (!started_ && chore.count_ > 1) start();
  {
    while (!choresMutex_.try_lock()) std::this_thread::yield();
    const std::lock_guard lock(choresMutex_, std::adopt_lock);
    chores_.push_back(&chore);
    waitingTasks_ += chore.count_;
  }
  wakeSome();
  return chore;
}

/// Waking a thread takes microseconds, so each wakes only two. One task is left for the caller. A wake-up
/// that is lost costs only time.
void HostThreadPool::wakeSome() {
  for (std::size_t woken = 0; woken < 2 && sleeping_ > woken && waitingTasks_ > spinning_ + woken + 1;
       ++woken)
    wake_.notify_one();
}

bool HostThreadPool::help() {
  if (waitingTasks_.load(std::memory_order_relaxed) == 0) return false;
  std::unique_lock lock(choresMutex_, std::try_to_lock);
  if (!lock || chores_.empty()) return false;
  TaskGroup& chore = *chores_.front();
  const std::size_t task = chore.taken_++;
  if (chore.taken_ == chore.count_) chores_.pop_front();
  --waitingTasks_;
  lock.unlock();
  chore.task_(task);
  chore.unfinished_.fetch_sub(1, std::memory_order_release);
  return true;
}

void HostThreadPool::finish(const TaskGroup& chore) {
  while (!chore.done()) {
    if (!help()) std::this_thread::yield();
  }
}

void HostThreadPool::forEach(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  TaskGroup tasks(count, [&](std::size_t index) {
    try {
      if (!failed) task(index);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  finish(post(tasks));
  if (failure) std::rethrow_exception(failure);
}

void HostThreadPool::serve() {
  pthread_setname_np(pthread_self(), "gpuctx-copy");
  while (!stopping_) {
    ++spinning_;
    const auto until = std::chrono::steady_clock::now() + spinTime;
    while (waitingTasks_ == 0 && std::chrono::steady_clock::now() < until) std::this_thread::yield();
    --spinning_;
    if (waitingTasks_ > 0) {
      if (!help()) std::this_thread::yield();
      while (!stopping_ && help()) {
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

void HostThreadPool::setCpus(std::vector<int> cpus) {
  {
    const std::lock_guard lock(lifeMutex_);
    cpus_ = std::move(cpus);
  }
  stop();
}

void HostThreadPool::stop() {
  const std::lock_guard lock(lifeMutex_);
  {
    const std::lock_guard asleep(sleepMutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  started_ = stopping_ = false;
}

}  // namespace gpuctx::detail
