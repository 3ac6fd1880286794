#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/detail/lazy_number.hpp>
#include <gpuctx/scalar.hpp>

namespace gpuctx {

/// A number that the GPUs may still be computing, such as the result of `dot`.
///
/// Arithmetic on it is enqueued on the devices that store it, and only `value()` blocks. It is immutable, so
/// copies are cheap. Host numbers convert to it implicitly.
template <Scalar T>
class DeviceScalar {
 public:
  /// Constructs the host number 0.
  DeviceScalar() = default;
  /// Wraps a host number. This makes no CUDA call.
  template <std::convertible_to<T> Plain>
  DeviceScalar(Plain plain) : number_{static_cast<T>(plain)} {}
  /// Converts a real scalar to the complex type of the same precision, without blocking.
  template <std::floating_point Real>
    requires std::same_as<T, std::complex<Real>>
  DeviceScalar(const DeviceScalar<Real>& real) : number_(real.untyped().widened(detail::typeOf<Real>)) {}
  /// For use by gpuctx's other headers only.
  explicit DeviceScalar(detail::LazyNumber number) : number_(std::move(number)) {}

  /// Blocks until the GPUs have computed the number, and returns it.
  T value() const { return detail::as<T>(number_.value(detail::typeOf<T>)); }

  /// Negates the number on the host, without any GPU work.
  DeviceScalar operator-() const { return DeviceScalar(detail::LazyNumber{-number_.factor, number_.cells}); }
  /// Enqueues the addition and does not block.
  friend DeviceScalar operator+(const DeviceScalar& a, const DeviceScalar& b) { return a.with('+', b); }
  /// Enqueues the subtraction and does not block.
  friend DeviceScalar operator-(const DeviceScalar& a, const DeviceScalar& b) { return a.with('+', -b); }
  /// Enqueues the multiplication and does not block.
  friend DeviceScalar operator*(const DeviceScalar& a, const DeviceScalar& b) { return a.with('*', b); }
  /// Enqueues the division and does not block.
  friend DeviceScalar operator/(const DeviceScalar& a, const DeviceScalar& b) { return a.with('/', b); }

  /// For use by gpuctx's other headers only.
  const detail::LazyNumber& untyped() const { return number_; }

 private:
  DeviceScalar with(char operation, const DeviceScalar& other) const {
    return DeviceScalar(number_.with(detail::typeOf<T>, operation, other.number_));
  }

  detail::LazyNumber number_;
};

}  // namespace gpuctx
