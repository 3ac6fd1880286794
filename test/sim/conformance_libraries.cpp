// What cuBLAS and cuSPARSE compute, checked alike on a GPU and on the simulator.

#include <cublas_v2.h>
#include <cusparse.h>
#include <cmath>
#include <complex>

#include "support/cuda.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

using Doubles = std::vector<double>;
const double one = 1;
const double zero = 0;
const double two = 2;

std::shared_ptr<cublasContext> startBlas() {
  needGpus(1);
  check(cudaSetDevice(0));
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  return {handle, cublasDestroy};
}

}  // namespace

TEST_CASE("vector routines follow their strides, forwards and backwards", "[conformance]") {
  const auto blas = startBlas();
  const Array x(Doubles{3, 0, -4, 0});
  const Array y(Doubles{10, 20});
  double result = 0;
  check(cublasDnrm2(blas.get(), 2, x.data(), 2, &result));
  CHECK(std::abs(result - 5) < 1e-14);
  check(cublasDasum(blas.get(), 4, x.data(), 1, &result));
  CHECK(result == 7);
  check(cublasDaxpy(blas.get(), 2, &two, x.data(), -2, y.data(), 1));
  CHECK(y.read() == Doubles{2, 26});
  check(cublasDscal_64(blas.get(), 2, &two, y.data(), 1));
  check(cublasDcopy(blas.get(), 2, y.data(), 1, x.data() + 1, 2));
  CHECK(x.read() == Doubles{3, 4, -4, 52});
}

TEST_CASE("in device pointer mode scalars are read and written in stream order", "[conformance]") {
  const auto blas = startBlas();
  const Array x(Doubles{1, 2});
  const Array<double> scalar(1);
  check(cublasSetPointerMode(blas.get(), CUBLAS_POINTER_MODE_DEVICE));
  check(cublasDdot(blas.get(), 2, x.data(), 1, x.data(), 1, scalar.data()));
  check(cublasDscal(blas.get(), 2, scalar.data(), x.data(), 1));
  CHECK(x.read() == Doubles{5, 10});
}

TEST_CASE("matrix routines transpose, keep to leading dimensions, and ignore C when beta is 0",
          "[conformance]") {
  const auto blas = startBlas();
  const double nan = std::nan("");
  const Array a(Doubles{1, 2, nan, 3, 4, nan});  // 2 x 2, with a leading dimension of 3
  const Array c(Doubles(4, nan));
  check(cublasDgemm(blas.get(), CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 2, &one, a.data(), 3, a.data(), 3, &zero,
                    c.data(), 2));
  CHECK(c.read() == Doubles{5, 11, 11, 25});
  check(cublasDgemm(blas.get(), CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2, &two, a.data(), 3, a.data(), 3, &one,
                    c.data(), 2));
  CHECK(c.read() == Doubles{25, 39, 39, 65});
  check(cublasDgeam(blas.get(), CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, &one, a.data(), 3, &two, a.data(), 3,
                    c.data(), 2));
  CHECK(c.read() == Doubles{3, 7, 8, 12});

  const Array x(Doubles{1, -1});
  const Array y(Doubles(2, nan));
  check(cublasDgemv(blas.get(), CUBLAS_OP_N, 2, 2, &one, a.data(), 3, x.data(), 1, &zero, y.data(), 1));
  CHECK(y.read() == Doubles{-2, -2});
  check(cublasDgemv(blas.get(), CUBLAS_OP_T, 2, 2, &one, a.data(), 3, x.data(), 1, &two, y.data(), 1));
  CHECK(y.read() == Doubles{-5, -5});
  CHECK(cublasDgemv(blas.get(), CUBLAS_OP_N, 2, 2, &one, a.data(), 1, x.data(), 1, &zero, y.data(), 1) ==
        CUBLAS_STATUS_INVALID_VALUE);
}

TEST_CASE("complex routines conjugate where they should", "[conformance]") {
  const auto blas = startBlas();
  const Array x(std::vector{cuComplex{1, 2}});
  const Array<cuComplex> c(1);
  cuComplex result{};
  check(cublasCdotu(blas.get(), 1, x.data(), 1, x.data(), 1, &result));
  CHECK(std::complex(result.x, result.y) == std::complex<float>(-3, 4));
  check(cublasCdotc(blas.get(), 1, x.data(), 1, x.data(), 1, &result));
  CHECK(std::complex(result.x, result.y) == std::complex<float>(5, 0));
  const cuComplex i{0, 1};
  const cuComplex none{};
  check(cublasCgemm(blas.get(), CUBLAS_OP_C, CUBLAS_OP_N, 1, 1, 1, &i, x.data(), 1, x.data(), 1, &none,
                    c.data(), 1));
  CHECK(std::complex(c.read()[0].x, c.read()[0].y) == std::complex<float>(0, 5));
}

TEST_CASE("a CSR product handles empty rows, and transposes", "[conformance]") {
  startBlas();
  const Array starts(std::vector{0, 2, 2, 3});
  const Array columns(std::vector{0, 2, 1});
  const Array values(Doubles{1, 2, 3});
  const Array x(Doubles{1, 10, 100});
  const Array y(Doubles{1, 1, 1});
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnVecDescr_t in = nullptr;
  cusparseDnVecDescr_t out = nullptr;
  check(cusparseCreate(&handle));
  check(cusparseCreateCsr(&a, 3, 3, 3, starts.data(), columns.data(), values.data(), CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  check(cusparseCreateDnVec(&in, 3, x.data(), CUDA_R_64F));
  check(cusparseCreateDnVec(&out, 3, y.data(), CUDA_R_64F));
  const auto multiply = [&](cusparseOperation_t op, const double* beta) {
    std::size_t bytes = 0;
    check(cusparseSpMV_bufferSize(handle, op, &one, a, in, beta, out, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT,
                                  &bytes));
    const Array<char> workspace(bytes + 1);
    check(cusparseSpMV(handle, op, &one, a, in, beta, out, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT,
                       workspace.data()));
    return y.read();
  };
  CHECK(multiply(CUSPARSE_OPERATION_NON_TRANSPOSE, &two) == Doubles{203, 2, 32});
  CHECK(multiply(CUSPARSE_OPERATION_TRANSPOSE, &zero) == Doubles{1, 300, 2});
  check(cusparseDestroyDnVec(out));
  check(cusparseDestroyDnVec(in));
  check(cusparseDestroySpMat(a));
  check(cusparseDestroy(handle));
}
