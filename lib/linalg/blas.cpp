#include "linalg/blas.hpp"

#include <gpuctx/check.hpp>

#include <cublas_v2.h>
#include <Eigen/Core>
#include <algorithm>
#include <bit>

#include <tuple>

namespace gpuctx::detail {
namespace {

cublasOperation_t native(char op) { return op == 'N' ? CUBLAS_OP_N : op == 'T' ? CUBLAS_OP_T : CUBLAS_OP_C; }

/// Becomes the pointer that a cuBLAS function takes.
struct Any {
  const void* address;
  template <class T>
  operator T*() const {
    return static_cast<T*>(const_cast<void*>(address));
  }
};

template <class T, int letter>
class Typed final : public Arithmetic {
  /// The one of a function's S, D, C and Z forms that is for T.
  static constexpr auto pick(auto... forms) { return std::get<letter>(std::tuple(forms...)); }
#define FORM(name) pick(cublasS##name##_64, cublasD##name##_64, cublasC##name##_64, cublasZ##name##_64)

 public:
  constexpr Typed() : Arithmetic(typeOf<T>, sizeof(T)) {}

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
    check(FORM(gemm)(handle, native(a.op), native(b.op), m, n, k, Any{alpha}, Any{a.data}, a.ld, Any{b.data},
                     b.ld, Any{beta}, Any{c}, ldc),
          "multiplying matrices");
  }
  void gemv(cublasHandle_t handle, Index m, Index n, const void* alpha, Operand a, const void* x,
            const void* beta, void* y) const override {
    if (a.op != 'N') std::swap(m, n);
    check(FORM(gemv)(handle, native(a.op), m, n, Any{alpha}, Any{a.data}, a.ld, Any{x}, 1, Any{beta}, Any{y},
                     1),
          "multiplying a matrix by a vector");
  }
  void geam(cublasHandle_t handle, Index m, Index n, const void* alpha, Operand a, const void* beta,
            Operand b, void* c, Index ldc) const override {
    check(FORM(geam)(handle, native(a.op), native(b.op), m, n, Any{alpha}, Any{a.data}, a.ld, Any{beta},
                     Any{b.data}, b.ld, Any{c}, ldc),
          "adding arrays");
  }
  void copy(cublasHandle_t handle, Index n, const void* x, void* y) const override {
    check(FORM(copy)(handle, n, Any{x}, 1, Any{y}, 1), "copying a vector");
  }
  void scal(cublasHandle_t handle, Index n, const void* alpha, void* x) const override {
    check(FORM(scal)(handle, n, Any{alpha}, Any{x}, 1), "scaling a vector");
  }
  void axpy(cublasHandle_t handle, Index n, const void* alpha, const void* x, void* y) const override {
    check(FORM(axpy)(handle, n, Any{alpha}, Any{x}, 1, Any{y}, 1), "adding vectors");
  }
  void multiplyElements(cublasHandle_t handle, Index n, const void* x, const void* y,
                        void* z) const override {
    check(FORM(dgmm)(handle, CUBLAS_SIDE_LEFT, n, 1, Any{x}, n, Any{y}, 1, Any{z}, n),
          "multiplying elements");
  }
  /// cuBLAS's only division is a triangular solve.
  void divide(cublasHandle_t handle, void* dividend, const void* divisor) const override {
    check(FORM(trsv)(handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, 1, Any{divisor}, 1,
                     Any{dividend}, 1),
          "dividing scalars");
  }
  void dot(cublasHandle_t handle, Index n, const void* x, const void* y, void* result) const override {
    const auto form = pick(cublasSdot_64, cublasDdot_64, cublasCdotc_64, cublasZdotc_64);
    check(form(handle, n, Any{x}, 1, Any{y}, 1, Any{result}), "taking a dot product");
  }
  void nrm2(cublasHandle_t handle, Index n, const void* x, void* realResult) const override {
    const auto form = pick(cublasSnrm2_64, cublasDnrm2_64, cublasScnrm2_64, cublasDznrm2_64);
    check(form(handle, n, Any{x}, 1, Any{realResult}), "taking a norm");
  }
#undef FORM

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

const Arithmetic& Arithmetic::of(cudaDataType type) {
  static constexpr Typed<float, 0> s;
  static constexpr Typed<double, 1> d;
  static constexpr Typed<std::complex<float>, 2> c;
  static constexpr Typed<std::complex<double>, 3> z;
  if (type == s.type) return s;
  if (type == d.type) return d;
  if (type == c.type) return c;
  return z;
}

}  // namespace gpuctx::detail
