#include "run/workers.hpp"

#include <pthread.h>

#include "core/reject.hpp"
#include "run/cpus.hpp"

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

void Signal::await(bool crowded) {
  const auto until = std::chrono::steady_clock::now() + spinTime;
  while (!raised_.load(std::memory_order_acquire) && std::chrono::steady_clock::now() < until) {
    crowded ? std::this_thread::yield() : relax();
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
  grow(count - first);
  task_ = &task;
  unfinished_ = count - first;
  for (std::size_t i = first; i < count; ++i) {
    workers_[i - first]->task = i;
    workers_[i - first]->start.raise();
  }
  if (callerHelps) task(0);
  if (count > first) done_.await(crowded_);
}

void Workers::grow(std::size_t count) {
  if (workers_.size() >= count) return;
  const std::vector<int> cpus = cpus_.empty() ? processCpus() : cpus_;
  crowded_ = count >= cpus.size();
  workers_.reserve(count);
  while (workers_.size() < count) {
    auto worker = std::make_unique<Worker>();
    try {
      worker->thread = std::thread([this, cpus, self = worker.get()] {
        runOn(cpus);
        serve(*self);
      });
    } catch (const std::system_error& error) {
      reject("starting worker thread {} of {} failed: {}", workers_.size() + 1, count, error.what());
    }
    workers_.push_back(std::move(worker));
  }
}

void Workers::serve(Worker& worker) {
  pthread_setname_np(pthread_self(), "gpuctx");
  for (worker.start.await(crowded_); task_; worker.start.await(crowded_)) {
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
  for (const auto& worker : workers_) worker->thread.join();
  workers_.clear();
}

}  // namespace gpuctx::detail
