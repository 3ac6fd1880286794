#pragma once

#include <gpuctx/scalar.hpp>

#include <library_types.h>
#include <complex>
#include <concepts>

namespace gpuctx::detail {

/// Can represent any Scalar exactly.
using Number = std::complex<double>;

template <Scalar T>
constexpr cudaDataType typeOf = std::same_as<T, float>                 ? CUDA_R_32F
                                : std::same_as<T, double>              ? CUDA_R_64F
                                : std::same_as<T, std::complex<float>> ? CUDA_C_32F
                                                                       : CUDA_C_64F;

template <Scalar T>
T as(Number number) {
  if constexpr (std::floating_point<T>) {
    return static_cast<T>(number.real());
  } else {
    return T(number);
  }
}

}  // namespace gpuctx::detail
