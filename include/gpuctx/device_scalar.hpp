#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/detail/lazy_number.hpp>
#include <gpuctx/scalar.hpp>

namespace gpuctx {

/// A number that the GPUs may not have computed yet, such as a dot product. Arithmetic on it is queued on the
/// devices that hold it, and only `value()` waits. It never changes, so copies are cheap. A plain number
/// converts to one.
template <Scalar T>
class DeviceScalar {
 public:
  DeviceScalar() = default;
  template <std::convertible_to<T> Plain>
  DeviceScalar(Plain plain) : number_{static_cast<T>(plain)} {}
  template <std::floating_point Real>
    requires std::same_as<T, std::complex<Real>>
  DeviceScalar(const DeviceScalar<Real>& real) : number_(real.untyped().widened(detail::typeOf<Real>)) {}
  explicit DeviceScalar(detail::LazyNumber number) : number_(std::move(number)) {}

  T value() const { return detail::as<T>(number_.value(detail::typeOf<T>)); }

  DeviceScalar operator-() const { return DeviceScalar(detail::LazyNumber{-number_.factor, number_.cells}); }
  friend DeviceScalar operator+(const DeviceScalar& a, const DeviceScalar& b) { return a.with('+', b); }
  friend DeviceScalar operator-(const DeviceScalar& a, const DeviceScalar& b) { return a.with('+', -b); }
  friend DeviceScalar operator*(const DeviceScalar& a, const DeviceScalar& b) { return a.with('*', b); }
  friend DeviceScalar operator/(const DeviceScalar& a, const DeviceScalar& b) { return a.with('/', b); }

  /// For gpuctx's other headers.
  const detail::LazyNumber& untyped() const { return number_; }

 private:
  DeviceScalar with(char operation, const DeviceScalar& other) const {
    return DeviceScalar(number_.with(detail::typeOf<T>, operation, other.number_));
  }

  detail::LazyNumber number_;
};

}  // namespace gpuctx
