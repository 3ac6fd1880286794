#pragma once

#include <gpuctx/detail/number.hpp>
#include <gpuctx/range.hpp>

namespace gpuctx {
struct GemmOptions;
}

namespace gpuctx::detail {

/// The type-erased arguments of `gemm`, with their BLAS names.
struct GemmArguments {
  cudaDataType type;
  char transA, transB;
  Index m, n, k;
  Number alpha;
  const void* a;
  Index lda;
  const void* b;
  Index ldb;
  Number beta;
  void* c;
  Index ldc;
};
GPUCTX_API void gemm(const GemmArguments& arguments, const GemmOptions& options);

}  // namespace gpuctx::detail
