#pragma once

#include <gpuctx/detail/gemm_arguments.hpp>
#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>
#include <gpuctx/scalar.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>

namespace gpuctx {

struct GemmOptions {
  /// The most memory to use on each device; at least 64 KiB. 0 means nine tenths of what is free.
  std::size_t budgetBytes = 0;
  /// Relative speeds, one per active GPU; all that have one above 0 are used. Empty: their speeds in this
  /// precision, and only as many as the size of the product is worth.
  std::vector<double> weights = {};
};

/// C = alpha op(A) op(B) + beta C on the active GPUs, for column-major matrices in host memory, pageable or
/// pinned and of any size. The arguments mean what they do in BLAS. Complete on return.
///
/// It follows the work queued on the active devices, takes turns with the context's calls, and is an Error in
/// a body. A bad argument, or a C that shares memory with A or B, is an Error before anything is written.
template <Scalar T>
void gemm(char transA, char transB, Index m, Index n, Index k, std::type_identity_t<T> alpha,
          const std::type_identity_t<T>* a, Index lda, const std::type_identity_t<T>* b, Index ldb,
          std::type_identity_t<T> beta, T* c, Index ldc, const GemmOptions& options = {}) {
  detail::gemm({detail::typeOf<T>, transA, transB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}, options);
}

}  // namespace gpuctx
