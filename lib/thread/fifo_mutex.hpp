#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace gpuctx::detail {

/// A mutex that is granted in order of arrival. With std::mutex, a thread that unlocks and locks in a loop
/// can starve all others.
class FifoMutex {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = nextTicket_++;
    unlocked_.wait(lock, [&] { return owner_ == ticket; });
  }

  void unlock() {
    const std::lock_guard lock(mutex_);
    ++owner_;
    unlocked_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable unlocked_;
  std::uint64_t nextTicket_ = 0;
  std::uint64_t owner_ = 0;
};

}  // namespace gpuctx::detail
