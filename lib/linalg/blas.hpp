#pragma once

#include <gpuctx/detail/number.hpp>
#include <gpuctx/device.hpp>

#include <array>
#include <cstddef>
#include <span>

namespace gpuctx::detail {

/// A column-major matrix in device memory. `op` is 'N', 'T' or 'C'.
struct Operand {
  const void* data;
  Index ld;
  char op = 'N';
};

/// Type-erased cuBLAS calls for one element type, so that their callers need not be templates. m and n are
/// the dimensions of the result. Scalars are host or device pointers, according to the handle's pointer mode.
class Blas {
 public:
  static const Blas& of(cudaDataType type);
  const Blas& real() const { return of(type == CUDA_R_32F || type == CUDA_C_32F ? CUDA_R_32F : CUDA_R_64F); }

  /// A scalar of the element type, in host memory.
  struct Value {
    alignas(16) std::array<std::byte, 16> bytes = {};
    operator const void*() const { return bytes.data(); }
  };
  virtual Value encode(Number number) const = 0;
  virtual Number decode(const Value& value) const = 0;

  virtual void gemm(cublasHandle_t handle, Index m, Index n, Index k, const void* alpha, Operand a, Operand b,
                    const void* beta, void* c, Index ldc) const = 0;
  virtual void gemv(cublasHandle_t handle, Index m, Index n, const void* alpha, Operand a, const void* x,
                    const void* beta, void* y) const = 0;
  /// C = alpha A + beta B, where C may alias A or B. An operand whose factor is 0 is not read.
  virtual void geam(cublasHandle_t handle, Index m, Index n, const void* alpha, Operand a, const void* beta,
                    Operand b, void* c, Index ldc) const = 0;
  virtual void copy(cublasHandle_t handle, Index n, const void* x, void* y) const = 0;
  virtual void scal(cublasHandle_t handle, Index n, const void* alpha, void* x) const = 0;
  virtual void axpy(cublasHandle_t handle, Index n, const void* alpha, const void* x, void* y) const = 0;
  /// z[i] = x[i] y[i], where z may alias x.
  virtual void multiplyElements(cublasHandle_t handle, Index n, const void* x, const void* y,
                                void* z) const = 0;
  /// Divides one element in device memory by another, in place.
  virtual void divide(cublasHandle_t handle, void* dividend, const void* divisor) const = 0;
  virtual void dot(cublasHandle_t handle, Index n, const void* x, const void* y, void* result) const = 0;
  virtual void nrm2(cublasHandle_t handle, Index n, const void* x, void* realResult) const = 0;

  /// Computes y = beta y + alpha (terms[0] + terms[1] + ...) on the host. y is not read if beta is 0.
  virtual void combine(Index n, Number alpha, std::span<const void* const> terms, Number beta,
                       void* y) const = 0;

  const cudaDataType type;
  const std::size_t bytes;

 protected:
  constexpr Blas(cudaDataType elementType, std::size_t elementBytes)
      : type(elementType), bytes(elementBytes) {}
  ~Blas() = default;
};

}  // namespace gpuctx::detail
