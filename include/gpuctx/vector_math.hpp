#pragma once

#include <gpuctx/detail/vector_math.hpp>
#include <gpuctx/device_scalar.hpp>
#include <gpuctx/spread_array.hpp>

#include <type_traits>

/// @file
/// Arithmetic on the elements of spread arrays, excluding their halos.
///
/// All arrays in one call must have the same split and `perItem`, and may be the same array. These functions
/// lock devices and are stream-ordered like the operations of a SpreadArray, and throw an Error inside a
/// body. None of them waits for the GPUs.

namespace gpuctx {

/// Enqueues the sum of `conj(x[i]) * y[i]`. For a given split, the result is bitwise the same in every run
/// and on every device.
template <Scalar T>
DeviceScalar<T> dot(const SpreadArray<T>& x, const SpreadArray<T>& y) {
  x.untyped().requireAllItems("dot");
  return DeviceScalar<T>(detail::dot(detail::typeOf<T>, x.untyped(), y.untyped()));
}

/// Enqueues the Euclidean norm. Intermediate results do not overflow.
template <Scalar T>
DeviceScalar<RealOf<T>> norm(const SpreadArray<T>& x) {
  x.untyped().requireAllItems("norm");
  return DeviceScalar<RealOf<T>>(detail::norm(detail::typeOf<T>, x.untyped()));
}

/// Enqueues y = a x + b y. An array is not read if its factor is a host number equal to 0.
template <Scalar T>
void axpby(const std::type_identity_t<DeviceScalar<T>>& a, const SpreadArray<T>& x,
           const std::type_identity_t<DeviceScalar<T>>& b, SpreadArray<T>& y) {
  detail::axpby(detail::typeOf<T>, a.untyped(), x.untyped(), b.untyped(), y.untyped());
}

/// Enqueues the element-wise product `z[i] = x[i] * y[i]`.
template <Scalar T>
void multiplyElements(const SpreadArray<T>& x, const SpreadArray<T>& y, SpreadArray<T>& z) {
  detail::multiplyElements(detail::typeOf<T>, x.untyped(), y.untyped(), z.untyped());
}

}  // namespace gpuctx
