#pragma once

#include <gpuctx/export.hpp>

#include <complex>
#include <concepts>

namespace gpuctx {

/// The types that cuBLAS has arithmetic for.
template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::complex<float>> ||
                 std::same_as<T, std::complex<double>>;

/// float or double.
template <Scalar T>
using RealOf = decltype(std::real(T{}));

}  // namespace gpuctx
