#pragma once

#include <atomic>
#include <exception>
#include <functional>

namespace gpuctx::detail {

/// Keeps the first exception of several actions, which may run on different threads.
class FirstError {
 public:
  /// Called after the first failure, on the thread that failed.
  std::function<void()> onFailure;

  void attempt(const auto& action) noexcept {
    try {
      action();
    } catch (...) {
      if (failed_.exchange(true)) return;
      error_ = std::current_exception();
      if (onFailure) onFailure();
    }
  }

  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  /// Call it once all actions have returned.
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

}  // namespace gpuctx::detail
