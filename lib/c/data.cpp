// The C interface to copies and GEMM.

#include <gpuctx/copy.hpp>
#include <gpuctx/gemm.hpp>

#include "c/status.hpp"

using namespace gpuctx;
using namespace gpuctx::detail;

namespace {

template <Scalar T>
gpuctxStatus untypedGemm(char transA, char transB, Index m, Index n, Index k, const void* alpha,
                         const void* a, Index lda, const void* b, Index ldb, const void* beta, void* c,
                         Index ldc) {
  return statusOf([&] {
    detail::gemm({detail::typeOf<T>, transA, transB, m, n, k, required(static_cast<const T*>(alpha), "alpha"),
                  a, lda, b, ldb, required(static_cast<const T*>(beta), "beta"), c, ldc},
                 {});
  });
}

}  // namespace

gpuctxStatus gpuctxCopyBytes(void* to, const void* from, size_t bytes) {
  return statusOf([&] { copyBytes(to, from, bytes); });
}

gpuctxStatus gpuctxSgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, float alpha,
                         const float* a, int64_t lda, const float* b, int64_t ldb, float beta, float* c,
                         int64_t ldc) {
  return untypedGemm<float>(transA, transB, m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc);
}

gpuctxStatus gpuctxDgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, double alpha,
                         const double* a, int64_t lda, const double* b, int64_t ldb, double beta, double* c,
                         int64_t ldc) {
  return untypedGemm<double>(transA, transB, m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc);
}

gpuctxStatus gpuctxCgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, const void* alpha,
                         const void* a, int64_t lda, const void* b, int64_t ldb, const void* beta, void* c,
                         int64_t ldc) {
  return untypedGemm<std::complex<float>>(transA, transB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

gpuctxStatus gpuctxZgemm(char transA, char transB, int64_t m, int64_t n, int64_t k, const void* alpha,
                         const void* a, int64_t lda, const void* b, int64_t ldb, const void* beta, void* c,
                         int64_t ldc) {
  return untypedGemm<std::complex<double>>(transA, transB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
