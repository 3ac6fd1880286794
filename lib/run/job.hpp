#pragma once

#include <gpuctx/detail/body_ref.hpp>

#include <atomic>
#include <exception>
#include <functional>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// A device and the items that it is to do.
struct Part {
  Device* device;
  Range range;
};

/// Each device with the same range.
std::vector<Part> partsOn(std::span<Device* const> devices, Range range);

/// What the threads of one run have in common: the body, and the first failure.
class Job {
 public:
  explicit Job(const BodyRef& body) : body_(body) {}

  /// Called after the first failure, on the thread that met it.
  std::function<void()> onFailure;

  /// Calls the body with its device current. Throws what it throws, or an Error if a launch failed.
  void call(Device& device, Range range) const;

  /// Calls other code of the user's under the rules for a body.
  void callBack(const std::function<void()>& callback) const;

  /// Does `action`, and keeps what it throws if that is the first failure.
  template <class Action>
  void attempt(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      fail();
    }
  }

  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  void rethrow() const;

  /// Whether the calling thread has a last error of its own, which would hide a body's or be lost to it.
  bool callerHasError() const { return body_.peekAtLastError() != cudaSuccess; }

  void clearLastError() const { body_.takeLastError(); }

 private:
  void fail() noexcept;

  const BodyRef& body_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

/// Throws an Error that names the device and the range, unless a wait for their work succeeded.
void checkWork(cudaError_t status, const Device& device, Range range);

}  // namespace gpuctx::detail
