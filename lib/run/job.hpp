#pragma once

#include <gpuctx/detail/body_ref.hpp>

#include "device/device_scope.hpp"

namespace gpuctx::detail {

/// What the threads of one run share: the user's body, and the first failure.
class Job {
 public:
  explicit Job(const BodyRef& body) : body_(body) {}

  /// DeviceScope::run for work that calls the body.
  double run(const DeviceScope& scope, std::span<const Part> parts,
             const std::function<void(std::size_t)>& work);

  /// Calls the body with its device current. Throws what it throws, or an Error if a launch failed.
  void callBody(Device& device, Range range) const;
  /// Calls the user's progress callback, under the rules for a body.
  void callProgress(const std::function<void()>& callback) const;

  FirstError error;

 private:
  /// Runs the user's code, and returns the last error that it left. See Note [Whose last error].
  cudaError_t callUserCode(const auto& code) const;

  const BodyRef& body_;
};

}  // namespace gpuctx::detail
