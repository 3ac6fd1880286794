#include "thread/worker.hpp"

#include <pthread.h>

#include <chrono>
#include <thread>

#include "core/tuning.hpp"

namespace gpuctx::detail {
namespace {

void cpuRelax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void Worker::Signal::set() {
  isSet_ = true;
  if (!isSleeping_) return;
  // Once the mutex is ours, the waiter is either asleep or has yet to check the flag.
  {
    const std::lock_guard lock(mutex_);
  }
  wake_.notify_one();
}

void Worker::Signal::wait(WaitMode mode) {
  if (!isSet_ && mode != WaitMode::sleep) {
    const auto deadline = std::chrono::steady_clock::now() + tuning::spinTime;
    while (!isSet_ && std::chrono::steady_clock::now() < deadline)
      mode == WaitMode::yield ? std::this_thread::yield() : cpuRelax();
  }
  if (!isSet_) {
    std::unique_lock lock(mutex_);
    isSleeping_ = true;
    wake_.wait(lock, [&] { return isSet_.load(); });
    isSleeping_ = false;
  }
  isSet_.store(false, std::memory_order_relaxed);
}

Worker::Worker(std::vector<int> cpus)
    : thread_([this, cpus = std::move(cpus)] {
        setThreadAffinity(cpus);
        loop();
      }) {}

Worker::~Worker() {
  task_ = nullptr;
  started_.set();
}

void Worker::start(const Task& task, std::size_t index, WaitMode mode) {
  task_ = &task;
  index_ = index;
  mode_ = mode;
  started_.set();
}

void Worker::loop() {
  pthread_setname_np(pthread_self(), "gpuctx");
  for (WaitMode mode = WaitMode::sleep;;) {
    started_.wait(mode);
    if (!task_) return;
    mode = mode_;
    (*task_)(index_);
    finished_.set();
  }
}

}  // namespace gpuctx::detail
