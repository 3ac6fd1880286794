#pragma once

#include <gpuctx/export.hpp>

#include <complex>
#include <concepts>

namespace gpuctx {

/// An element type that cuBLAS and cuSPARSE can compute with.
template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::complex<float>> ||
                 std::same_as<T, std::complex<double>>;

/// The real type with the precision of T: `float` or `double`.
template <Scalar T>
using RealOf = decltype(std::real(T{}));

}  // namespace gpuctx
