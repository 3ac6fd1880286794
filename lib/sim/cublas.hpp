#pragma once

#include <cublas_v2.h>

#include "library_call.hpp"

namespace gpuctx::sim {

struct BlasHandle : LibraryHandle {
  BlasHandle() : LibraryHandle("cublas", std::size_t{64} << 20) {}

  cublasMath_t mathMode = CUBLAS_DEFAULT_MATH;
  cublasAtomicsMode_t atomicsMode = CUBLAS_ATOMICS_NOT_ALLOWED;
  int smCountTarget = 0;
};

cublasStatus_t blasCall(cublasHandle_t handle, const std::function<void(BlasHandle&)>& body,
                        const char* name = __builtin_FUNCTION());

}  // namespace gpuctx::sim
