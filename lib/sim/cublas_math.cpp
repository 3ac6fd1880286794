// cuBLAS's arithmetic, once for all four types and both sizes of integer.

#include <bit>
#include <complex>
#include <vector>

#include "cublas.hpp"

using namespace gpuctx::sim;

namespace {

using Int = std::int64_t;

template <class T>
T conjugateOf(T value) {
  if constexpr (std::is_floating_point_v<T>)
    return value;
  else
    return std::conj(value);
}

template <class T>
struct Strided {
  T* first;
  Int step;

  T& operator[](Int i) const { return first[i * step]; }
};

template <class T>
auto vectorOf(LibraryCall& libraryCall, T* data, Int n, Int step) {
  n = std::max<Int>(n, 0);
  auto* base = libraryCall.matrix(data, 1, n, std::abs(step));
  return Strided<std::remove_pointer_t<decltype(base)>>{step < 0 && n > 0 ? base + (n - 1) * -step : base,
                                                        step};
}

/// An operand as its operation shows it: `rows` by `columns` after any transposing.
template <class T>
auto operandOf(LibraryCall& libraryCall, cublasOperation_t op, const T* data, Int rows, Int columns,
               Int leading, bool read) {
  const bool plain = op == CUBLAS_OP_N;
  require(op >= CUBLAS_OP_N && op <= CUBLAS_OP_C && rows >= 0 && columns >= 0 &&
          leading >= std::max<Int>(1, plain ? rows : columns));
  const auto* base =
      read ? libraryCall.matrix(data, plain ? rows : columns, plain ? columns : rows, leading) : nullptr;
  return [=](Int i, Int j) -> Value<T> {
    if (plain) return base[i + j * leading];
    return op == CUBLAS_OP_C ? conjugateOf(base[j + i * leading]) : base[j + i * leading];
  };
}

/// beta * old, without reading a NaN out of `old` when beta is 0.
template <class T>
T scaled(T beta, const T& old) {
  return beta == T(0) ? T(0) : beta * old;
}

/// Keeps the 10 bits of fraction that tensor cores read.
float asTf32(float x) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x1000) & 0xffffe000);
}
std::complex<float> asTf32(std::complex<float> x) { return {asTf32(x.real()), asTf32(x.imag())}; }
template <class T>
T asTf32(T x) {
  return x;
}

template <class T, class Scale>
void scal(LibraryCall libraryCall, Int n, const Scale* alpha, T* x, Int incx) {
  if (incx <= 0) return;
  libraryCall.submit([n, a = libraryCall.scalar(alpha), v = vectorOf(libraryCall, x, n, incx)] {
    const auto factor = a();
    for (Int i = 0; i < n; ++i) v[i] *= factor;
  });
}

template <class T>
void axpy(LibraryCall libraryCall, Int n, const T* alpha, const T* x, Int incx, T* y, Int incy) {
  libraryCall.submit([n, a = libraryCall.scalar(alpha), u = vectorOf(libraryCall, x, n, incx),
                      v = vectorOf(libraryCall, y, n, incy)] {
    const auto factor = a();
    for (Int i = 0; i < n; ++i) v[i] += factor * u[i];
  });
}

template <class T>
void copy(LibraryCall libraryCall, Int n, const T* x, Int incx, T* y, Int incy) {
  libraryCall.submit([n, u = vectorOf(libraryCall, x, n, incx), v = vectorOf(libraryCall, y, n, incy)] {
    for (Int i = 0; i < n; ++i) v[i] = u[i];
  });
}

template <bool conjugate, class T>
void dot(LibraryCall libraryCall, Int n, const T* x, Int incx, const T* y, Int incy, T* result) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::complex<double>>;
  libraryCall.submit(result,
                     [n, u = vectorOf(libraryCall, x, n, incx), v = vectorOf(libraryCall, y, n, incy)] {
                       Wide sum = 0;
                       for (Int i = 0; i < n; ++i)
                         sum += Wide(conjugate ? conjugateOf(u[i]) : u[i]) * Wide(v[i]);
                       return static_cast<Value<T>>(sum);
                     });
}

template <bool squares, class T, class Real>
void norm(LibraryCall libraryCall, Int n, const T* x, Int incx, Real* result) {
  if (incx <= 0) n = 0;
  libraryCall.submit(result, [n, u = vectorOf(libraryCall, x, n, incx)] {
    long double sum = 0;
    for (Int i = 0; i < n; ++i) {
      const long double re = std::real(u[i]);
      const long double im = std::imag(u[i]);
      sum += squares ? re * re + im * im : std::abs(re) + std::abs(im);
    }
    return static_cast<Real>(squares ? std::sqrt(sum) : sum);
  });
}

template <class T>
void gemv(LibraryCall libraryCall, cublasOperation_t op, Int m, Int n, const T* alpha, const T* a, Int lda,
          const T* x, Int incx, const T* beta, T* y, Int incy) {
  if (op != CUBLAS_OP_N) std::swap(m, n);
  const bool read = !libraryCall.isZero(alpha);
  const auto matrix = operandOf(libraryCall, op, a, m, n, lda, read);
  require(incx != 0 && incy != 0);
  if (m == 0 || n == 0) return;
  libraryCall.submit([=, al = libraryCall.scalar(alpha), be = libraryCall.scalar(beta),
                      u = vectorOf(libraryCall, x, read ? n : 0, incx),
                      v = vectorOf(libraryCall, y, m, incy)] {
    std::vector<Value<T>> sums(m);
    if (al() != Value<T>(0)) {
      for (Int j = 0; j < n; ++j) {
        for (Int i = 0; i < m; ++i) sums[i] += matrix(i, j) * u[j];
      }
    }
    for (Int i = 0; i < m; ++i) v[i] = al() * sums[i] + scaled(be(), v[i]);
  });
}

template <class T>
void gemm(BlasHandle& blas, cublasOperation_t opA, cublasOperation_t opB, Int m, Int n, Int k, const T* alpha,
          const T* a, Int lda, const T* b, Int ldb, const T* beta, T* c, Int ldc) {
  LibraryCall libraryCall(blas);
  const bool read = !libraryCall.isZero(alpha) && m > 0 && n > 0;
  const auto left = operandOf(libraryCall, opA, a, m, k, lda, read);
  const auto right = operandOf(libraryCall, opB, b, k, n, ldb, read);
  require(ldc >= std::max<Int>(1, m));
  const bool rounds = blas.mathMode == CUBLAS_TF32_TENSOR_OP_MATH || blas.mathMode == CUBLAS_TENSOR_OP_MATH;
  const auto load = [rounds](const auto& operand, Int rows, Int columns) {
    std::vector<Value<T>> loaded(rows * columns);
    for (Int j = 0; j < columns; ++j) {
      for (Int i = 0; i < rows; ++i) loaded[i + j * rows] = rounds ? asTf32(operand(i, j)) : operand(i, j);
    }
    return loaded;
  };
  libraryCall.submit([=, al = libraryCall.scalar(alpha), be = libraryCall.scalar(beta),
                      out = libraryCall.matrix(c, m, n, ldc)] {
    const auto factor = al();
    const auto keep = be();
    const Int depth = read && factor != Value<T>(0) ? k : 0;
    const auto denseA = load(left, m, depth);
    const auto denseB = load(right, depth, n);
    for (Int j = 0; j < n; ++j) {
      std::vector<Value<T>> sums(m);
      for (Int p = 0; p < depth; ++p) {
        const Value<T> weight = denseB[p + j * depth];
        for (Int i = 0; i < m; ++i) sums[i] += denseA[i + p * m] * weight;
      }
      for (Int i = 0; i < m; ++i) out[i + j * ldc] = factor * sums[i] + scaled(keep, out[i + j * ldc]);
    }
  });
}

template <class T>
void geam(LibraryCall libraryCall, cublasOperation_t opA, cublasOperation_t opB, Int m, Int n, const T* alpha,
          const T* a, Int lda, const T* beta, const T* b, Int ldb, T* c, Int ldc) {
  const auto left = operandOf(libraryCall, opA, a, m, n, lda, !libraryCall.isZero(alpha));
  const auto right = operandOf(libraryCall, opB, b, m, n, ldb, !libraryCall.isZero(beta));
  require(ldc >= std::max<Int>(1, m));
  libraryCall.submit([=, al = libraryCall.scalar(alpha), be = libraryCall.scalar(beta),
                      out = libraryCall.matrix(c, m, n, ldc)] {
    const Value<T> zero = 0;
    const auto first = al();
    const auto second = be();
    for (Int j = 0; j < n; ++j) {
      for (Int i = 0; i < m; ++i) {
        out[i + j * ldc] =
            (first == zero ? zero : first * left(i, j)) + (second == zero ? zero : second * right(i, j));
      }
    }
  });
}

template <class T>
void dgmm(LibraryCall libraryCall, cublasSideMode_t side, Int m, Int n, const T* a, Int lda, const T* x,
          Int incx, T* c, Int ldc) {
  const auto matrix = operandOf(libraryCall, CUBLAS_OP_N, a, m, n, lda, true);
  const bool left = side == CUBLAS_SIDE_LEFT;
  require(ldc >= std::max<Int>(1, m));
  libraryCall.submit(
      [=, u = vectorOf(libraryCall, x, left ? m : n, incx), out = libraryCall.matrix(c, m, n, ldc)] {
        for (Int j = 0; j < n; ++j) {
          for (Int i = 0; i < m; ++i) out[i + j * ldc] = matrix(i, j) * u[left ? i : j];
        }
      });
}

template <class T>
void trsv(LibraryCall libraryCall, cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal,
          Int n, const T* a, Int lda, T* x, Int incx) {
  const auto matrix = operandOf(libraryCall, op, a, n, n, lda, true);
  const bool forward = (fill == CUBLAS_FILL_MODE_LOWER) == (op == CUBLAS_OP_N);
  libraryCall.submit([=, v = vectorOf(libraryCall, x, n, incx)] {
    const auto at = [&](Int step) { return forward ? step : n - 1 - step; };
    for (Int i = 0; i < n; ++i) {
      for (Int j = 0; j < i; ++j) v[at(i)] -= matrix(at(i), at(j)) * v[at(j)];
      if (diagonal == CUBLAS_DIAG_NON_UNIT) v[at(i)] /= matrix(at(i), at(i));
    }
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SCAL(name, T, Scale, I)                                                                \
  cublasStatus_t name(cublasHandle_t h, I n, const Scale* alpha, T* x, I incx) {               \
    return blasCall(h, [&](BlasHandle& blas) { scal(LibraryCall(blas), n, alpha, x, incx); }); \
  }
#define DOT(name, T, conjugate, I)                                                                     \
  cublasStatus_t name(cublasHandle_t h, I n, const T* x, I incx, const T* y, I incy, T* result) {      \
    return blasCall(                                                                                   \
        h, [&](BlasHandle& blas) { dot<conjugate>(LibraryCall(blas), n, x, incx, y, incy, result); }); \
  }
#define NORM(name, T, Real, squares, I)                                                                  \
  cublasStatus_t name(cublasHandle_t h, I n, const T* x, I incx, Real* result) {                         \
    return blasCall(h, [&](BlasHandle& blas) { norm<squares>(LibraryCall(blas), n, x, incx, result); }); \
  }
#define FOR_TYPE(letter, normLetters, T, Real, I, size)                                                     \
  SCAL(cublas##letter##scal_v2##size, T, T, I)                                                              \
  NORM(cublas##normLetters##nrm2_v2##size, T, Real, true, I)                                                \
  NORM(cublas##normLetters##asum_v2##size, T, Real, false, I)                                               \
  cublasStatus_t cublas##letter##axpy_v2##size(cublasHandle_t h, I n, const T* alpha, const T* x, I incx,   \
                                               T* y, I incy) {                                              \
    return blasCall(h, [&](BlasHandle& blas) { axpy(LibraryCall(blas), n, alpha, x, incx, y, incy); });     \
  }                                                                                                         \
  cublasStatus_t cublas##letter##copy_v2##size(cublasHandle_t h, I n, const T* x, I incx, T* y, I incy) {   \
    return blasCall(h, [&](BlasHandle& blas) { copy(LibraryCall(blas), n, x, incx, y, incy); });            \
  }                                                                                                         \
  cublasStatus_t cublas##letter##gemv_v2##size(cublasHandle_t h, cublasOperation_t op, I m, I n,            \
                                               const T* alpha, const T* a, I lda, const T* x, I incx,       \
                                               const T* beta, T* y, I incy) {                               \
    return blasCall(h, [&](BlasHandle& blas) {                                                              \
      gemv(LibraryCall(blas), op, m, n, alpha, a, lda, x, incx, beta, y, incy);                             \
    });                                                                                                     \
  }                                                                                                         \
  cublasStatus_t cublas##letter##gemm_v2##size(                                                             \
      cublasHandle_t h, cublasOperation_t opA, cublasOperation_t opB, I m, I n, I k, const T* alpha,        \
      const T* a, I lda, const T* b, I ldb, const T* beta, T* c, I ldc) {                                   \
    return blasCall(                                                                                        \
        h, [&](BlasHandle& blas) { gemm(blas, opA, opB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc); });  \
  }                                                                                                         \
  cublasStatus_t cublas##letter##dgmm##size(cublasHandle_t h, cublasSideMode_t side, I m, I n, const T* a,  \
                                            I lda, const T* x, I incx, T* c, I ldc) {                       \
    return blasCall(                                                                                        \
        h, [&](BlasHandle& blas) { dgmm(LibraryCall(blas), side, m, n, a, lda, x, incx, c, ldc); });        \
  }                                                                                                         \
  cublasStatus_t cublas##letter##trsv_v2##size(cublasHandle_t h, cublasFillMode_t fill,                     \
                                               cublasOperation_t op, cublasDiagType_t diagonal, I n,        \
                                               const T* a, I lda, T* x, I incx) {                           \
    return blasCall(                                                                                        \
        h, [&](BlasHandle& blas) { trsv(LibraryCall(blas), fill, op, diagonal, n, a, lda, x, incx); });     \
  }                                                                                                         \
  cublasStatus_t cublas##letter##geam##size(cublasHandle_t h, cublasOperation_t opA, cublasOperation_t opB, \
                                            I m, I n, const T* alpha, const T* a, I lda, const T* beta,     \
                                            const T* b, I ldb, T* c, I ldc) {                               \
    return blasCall(h, [&](BlasHandle& blas) {                                                              \
      geam(LibraryCall(blas), opA, opB, m, n, alpha, a, lda, beta, b, ldb, c, ldc);                         \
    });                                                                                                     \
  }
#define FOR_SIZE(I, size)                                 \
  FOR_TYPE(S, S, float, float, I, size)                   \
  FOR_TYPE(D, D, double, double, I, size)                 \
  FOR_TYPE(C, Sc, cuComplex, float, I, size)              \
  FOR_TYPE(Z, Dz, cuDoubleComplex, double, I, size)       \
  SCAL(cublasCsscal_v2##size, cuComplex, float, I)        \
  SCAL(cublasZdscal_v2##size, cuDoubleComplex, double, I) \
  DOT(cublasSdot_v2##size, float, false, I)               \
  DOT(cublasDdot_v2##size, double, false, I)              \
  DOT(cublasCdotu_v2##size, cuComplex, false, I)          \
  DOT(cublasCdotc_v2##size, cuComplex, true, I)           \
  DOT(cublasZdotu_v2##size, cuDoubleComplex, false, I)    \
  DOT(cublasZdotc_v2##size, cuDoubleComplex, true, I)
// NOLINTEND(bugprone-macro-parentheses)

FOR_SIZE(int, )
FOR_SIZE(int64_t, _64)
