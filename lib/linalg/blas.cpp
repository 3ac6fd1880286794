#include "linalg/blas.hpp"

#include <gpuctx/check.hpp>

#include <cublas_v2.h>
#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <tuple>

namespace gpuctx::detail {
namespace {

cublasOperation_t cublasOp(char op) {
  return op == 'N' ? CUBLAS_OP_N : op == 'T' ? CUBLAS_OP_T : CUBLAS_OP_C;
}

/// Converts to whichever pointer type a cuBLAS function takes.
struct AnyPointer {
  const void* address;
  template <class T>
  operator T*() const {
    return static_cast<T*>(const_cast<void*>(address));
  }
};

template <class T, int typeIndex>
class TypedBlas final : public Blas {
  /// Selects among the S, D, C and Z variants of a function.
  static constexpr auto select(auto... variants) { return std::get<typeIndex>(std::tuple(variants...)); }
#define CUBLAS(name) select(cublasS##name##_64, cublasD##name##_64, cublasC##name##_64, cublasZ##name##_64)

 public:
  constexpr TypedBlas() : Blas(typeOf<T>, sizeof(T)) {}

  Value encode(Number number) const override {
    Value value;
    std::ranges::copy(std::bit_cast<std::array<std::byte, sizeof(T)>>(as<T>(number)), value.bytes.begin());
    return value;
  }
  Number decode(const Value& value) const override {
    std::array<std::byte, sizeof(T)> first{};
    std::copy_n(value.bytes.begin(), sizeof(T), first.begin());
    return std::bit_cast<T>(first);
  }

  void gemm(cublasHandle_t handle, Index m, Index n, Index k, const void* alpha, Operand a, Operand b,
            const void* beta, void* c, Index ldc) const override {
    check(CUBLAS(gemm)(handle, cublasOp(a.op), cublasOp(b.op), m, n, k, AnyPointer{alpha}, AnyPointer{a.data},
                       a.ld, AnyPointer{b.data}, b.ld, AnyPointer{beta}, AnyPointer{c}, ldc),
          "multiplying matrices");
  }
  void gemv(cublasHandle_t handle, Index m, Index n, const void* alpha, Operand a, const void* x,
            const void* beta, void* y) const override {
    if (a.op != 'N') std::swap(m, n);
    check(CUBLAS(gemv)(handle, cublasOp(a.op), m, n, AnyPointer{alpha}, AnyPointer{a.data}, a.ld,
                       AnyPointer{x}, 1, AnyPointer{beta}, AnyPointer{y}, 1),
          "multiplying a matrix by a vector");
  }
  void geam(cublasHandle_t handle, Index m, Index n, const void* alpha, Operand a, const void* beta,
            Operand b, void* c, Index ldc) const override {
    check(CUBLAS(geam)(handle, cublasOp(a.op), cublasOp(b.op), m, n, AnyPointer{alpha}, AnyPointer{a.data},
                       a.ld, AnyPointer{beta}, AnyPointer{b.data}, b.ld, AnyPointer{c}, ldc),
          "adding arrays");
  }
  void copy(cublasHandle_t handle, Index n, const void* x, void* y) const override {
    check(CUBLAS(copy)(handle, n, AnyPointer{x}, 1, AnyPointer{y}, 1), "copying a vector");
  }
  void scal(cublasHandle_t handle, Index n, const void* alpha, void* x) const override {
    check(CUBLAS(scal)(handle, n, AnyPointer{alpha}, AnyPointer{x}, 1), "scaling a vector");
  }
  void axpy(cublasHandle_t handle, Index n, const void* alpha, const void* x, void* y) const override {
    check(CUBLAS(axpy)(handle, n, AnyPointer{alpha}, AnyPointer{x}, 1, AnyPointer{y}, 1), "adding vectors");
  }
  void multiplyElements(cublasHandle_t handle, Index n, const void* x, const void* y,
                        void* z) const override {
    check(CUBLAS(dgmm)(handle, CUBLAS_SIDE_LEFT, n, 1, AnyPointer{x}, n, AnyPointer{y}, 1, AnyPointer{z}, n),
          "multiplying elements");
  }
  /// cuBLAS has no division, so this solves a 1 x 1 triangular system.
  void divide(cublasHandle_t handle, void* dividend, const void* divisor) const override {
    check(CUBLAS(trsv)(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, 1,
                       AnyPointer{divisor}, 1, AnyPointer{dividend}, 1),
          "dividing scalars");
  }
  void dot(cublasHandle_t handle, Index n, const void* x, const void* y, void* result) const override {
    const auto function = select(cublasSdot_64, cublasDdot_64, cublasCdotc_64, cublasZdotc_64);
    check(function(handle, n, AnyPointer{x}, 1, AnyPointer{y}, 1, AnyPointer{result}),
          "computing a dot product");
  }
  void nrm2(cublasHandle_t handle, Index n, const void* x, void* realResult) const override {
    const auto function = select(cublasSnrm2_64, cublasDnrm2_64, cublasScnrm2_64, cublasDznrm2_64);
    check(function(handle, n, AnyPointer{x}, 1, AnyPointer{realResult}), "computing a norm");
  }
#undef CUBLAS

  void combine(Index n, Number alpha, std::span<const void* const> terms, Number beta,
               void* y) const override {
    using Vector = Eigen::Array<T, Eigen::Dynamic, 1>;
    Eigen::Map<Vector> out(static_cast<T*>(y), n);
    const auto term = [&](std::size_t i) {
      return as<T>(alpha) * Eigen::Map<const Vector>(static_cast<const T*>(terms[i]), n);
    };
    if (terms.empty()) return beta == 0.0 ? void(out.setZero()) : void(out *= as<T>(beta));
    beta == 0.0 ? out = term(0) : out = as<T>(beta) * out + term(0);
    for (std::size_t i = 1; i < terms.size(); ++i) out += term(i);
  }
};

}  // namespace

const Blas& Blas::of(cudaDataType type) {
  static constexpr TypedBlas<float, 0> s;
  static constexpr TypedBlas<double, 1> d;
  static constexpr TypedBlas<std::complex<float>, 2> c;
  static constexpr TypedBlas<std::complex<double>, 3> z;
  if (type == s.type) return s;
  if (type == d.type) return d;
  if (type == c.type) return c;
  return z;
}

}  // namespace gpuctx::detail
