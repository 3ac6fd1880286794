#pragma once

#include <gpuctx/detail/vector_math.hpp>
#include <gpuctx/device_scalar.hpp>
#include <gpuctx/spread_array.hpp>

#include <type_traits>

// Arithmetic on all elements of spread arrays, halos apart. The arrays of one call must have the same split
// and `perItem`, and may be the same array. These calls take turns and are ordered as an array's own are;
// none waits.

namespace gpuctx {

/// The sum of conj(x[i]) y[i]. On one split it is the same on every run, and on every device.
template <Scalar T>
DeviceScalar<T> dot(const SpreadArray<T>& x, const SpreadArray<T>& y) {
  x.untyped().requireAllItems("dot");
  return DeviceScalar<T>(detail::dot(detail::typeOf<T>, x.untyped(), y.untyped()));
}

/// The Euclidean norm; it does not overflow on the way.
template <Scalar T>
DeviceScalar<RealOf<T>> norm(const SpreadArray<T>& x) {
  x.untyped().requireAllItems("norm");
  return DeviceScalar<RealOf<T>>(detail::norm(detail::typeOf<T>, x.untyped()));
}

/// y = a x + b y. An array whose factor is a plain 0 is not read.
template <Scalar T>
void axpby(const std::type_identity_t<DeviceScalar<T>>& a, const SpreadArray<T>& x,
           const std::type_identity_t<DeviceScalar<T>>& b, SpreadArray<T>& y) {
  detail::axpby(detail::typeOf<T>, a.untyped(), x.untyped(), b.untyped(), y.untyped());
}

/// z[i] = x[i] y[i].
template <Scalar T>
void multiplyElements(const SpreadArray<T>& x, const SpreadArray<T>& y, SpreadArray<T>& z) {
  detail::multiplyElements(detail::typeOf<T>, x.untyped(), y.untyped(), z.untyped());
}

}  // namespace gpuctx
