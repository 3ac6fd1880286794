#pragma once

#include <gpuctx/detail/gemm_arguments.hpp>
#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>
#include <gpuctx/scalar.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>

namespace gpuctx {

/// Limits the memory and the devices that `gemm` uses.
struct GemmOptions {
  /// The maximum device memory to use on each device; at least 64 KiB. 0 means 90% of the free memory.
  std::size_t budgetBytes = 0;
  /// Relative speeds, one per active device. Every device with a positive weight is used. If empty, gpuctx
  /// uses the devices' peak rates in this precision, and leaves out devices if the product is too small to
  /// benefit from them.
  std::vector<double> weights = {};
};

/// Computes C = alpha op(A) op(B) + beta C on the active devices, and blocks until C is complete.
///
/// The arguments are those of BLAS GEMM. The matrices are column-major, in pageable or pinned host memory,
/// and may be larger than device memory.
///
/// The call locks the devices that it uses, as `GpuContext::run` does, and waits for the work already
/// enqueued on the active devices. It throws an Error if it is called from inside a body. An invalid
/// argument, or a C that overlaps A or B, throws an Error before anything is written.
template <Scalar T>
void gemm(char transA, char transB, Index m, Index n, Index k, std::type_identity_t<T> alpha,
          const std::type_identity_t<T>* a, Index lda, const std::type_identity_t<T>* b, Index ldb,
          std::type_identity_t<T> beta, T* c, Index ldc, const GemmOptions& options = {}) {
  detail::gemm({detail::typeOf<T>, transA, transB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}, options);
}

}  // namespace gpuctx
