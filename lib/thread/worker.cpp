#include "thread/worker.hpp"

#include <pthread.h>
#include <thread>

#include "thread/host_cpus.hpp"

namespace gpuctx::detail {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void Signal::raise() {
  raised_ = true;
  if (!sleeping_) return;
  // Once the lock is ours the waiter is either asleep or has yet to look.
  {
    const std::lock_guard lock(mutex_);
  }
  wake_.notify_one();
}

void Signal::await(WaitMode mode) {
  const auto until = std::chrono::steady_clock::now() + spinTime;
  while (mode != WaitMode::sleep && !raised_.load(std::memory_order_acquire) &&
         std::chrono::steady_clock::now() < until) {
    mode == WaitMode::yield ? std::this_thread::yield() : relax();
  }
  if (!raised_) {
    std::unique_lock lock(mutex_);
    sleeping_ = true;
    wake_.wait(lock, [&] { return raised_.load(); });
    sleeping_ = false;
  }
  raised_.store(false, std::memory_order_relaxed);
}

void Workers::run(std::size_t count, bool callerHelps, const Task& task) {
  if (count == 0) return;
  const std::size_t first = callerHelps ? 1 : 0;
  waitMode_.store(waitModeFor(count), std::memory_order_relaxed);
  grow(count - first);
  task_ = &task;
  unfinished_ = count - first;
  for (std::size_t i = first; i < count; ++i) {
    workers_[i - first]->task = i;
    workers_[i - first]->start.raise();
  }
  if (callerHelps) task(0);
  if (count > first) done_.await(waitMode_);
}

WaitMode Workers::waitModeFor(std::size_t count) {
  if (count < 2) return WaitMode::spin;
  if (cpuCount_ == 0) {
    const std::vector<int> cpus = cpus_.empty() ? processCpus() : cpus_;
    busyThreads_ = busyThreads(cpus);
    cpuCount_ = cpus.size();
  }
  if (count <= busyThreads_) return WaitMode::spin;
  return busyThreads_ == cpuCount_ ? WaitMode::yield : WaitMode::sleep;
}

void Workers::grow(std::size_t count) {
  if (workers_.size() >= count) return;
  const std::vector<int> cpus = cpus_.empty() ? processCpus() : cpus_;
  workers_.reserve(count);
  while (workers_.size() < count) {
    auto worker = std::make_unique<Worker>();
    worker->thread.emplace([this, cpus, self = worker.get()] {
      runOn(cpus);
      serve(*self);
    });
    workers_.push_back(std::move(worker));
  }
}

void Workers::serve(Worker& worker) {
  pthread_setname_np(pthread_self(), "gpuctx");
  for (worker.start.await(waitMode_); task_; worker.start.await(waitMode_)) {
    (*task_)(worker.task);
    if (--unfinished_ == 0) done_.raise();
  }
}

void Workers::setCpus(std::vector<int> cpus) {
  stop();
  cpus_ = std::move(cpus);
}

void Workers::stop() {
  task_ = nullptr;
  for (const auto& worker : workers_) worker->start.raise();
  workers_.clear();
  cpuCount_ = 0;
}

}  // namespace gpuctx::detail
