#pragma once

#include <gpuctx/detail/resident.hpp>
#include <gpuctx/scalar.hpp>
#include <gpuctx/spread_array.hpp>

#include <memory>
#include <span>

namespace gpuctx {

/// The common base of DenseMatrix and SparseMatrix: a matrix that stays in GPU memory.
///
/// It keeps its devices even if the active set changes, and only one thread may use it at a time. Its
/// products lock the devices that they use, as `GpuContext::run` does, and throw an Error inside a body.
template <Scalar T>
class ResidentMatrix {
 public:
  /// Returns the number of rows, which is the length of y.
  Index rows() const { return rowSplit().range().size(); }
  /// Returns the number of columns, which is the length of x.
  Index columns() const { return columnSplit().range().size(); }
  /// Returns the split that y must have if it is a SpreadArray.
  const Split& rowSplit() const { return untyped().rowSplit; }
  /// Returns the split that x must have if it is a SpreadArray. For a square matrix it equals `rowSplit()`.
  const Split& columnSplit() const { return untyped().columnSplit; }

  /// Computes y = alpha A x + beta y for vectors in host memory, and blocks until y is complete. If beta is
  /// 0, y is not read.
  ///
  /// The product first waits for the work already enqueued on the main and default streams of the matrix's
  /// devices and of all active devices.
  void multiply(T alpha, std::span<const T> x, T beta, std::span<T> y) {
    untyped().multiply(alpha, x.data(), x.size(), beta, y.data(), y.size());
  }
  /// The same for two distinct spread arrays, on `columnSplit()` and `rowSplit()`. It is stream-ordered like
  /// the arrays' own operations, and does not block.
  void multiply(T alpha, const SpreadArray<T>& x, T beta, SpreadArray<T>& y) {
    untyped().multiply(alpha, x.untyped(), beta, y.untyped());
  }

 protected:
  /// Takes ownership of the implementation that the derived class has created.
  explicit ResidentMatrix(std::unique_ptr<detail::Resident> matrix) : matrix_(std::move(matrix)) {}
  /// Returns the implementation. Throws an Error if the matrix was moved from.
  detail::Resident& untyped() const { return detail::Resident::of(matrix_); }

 private:
  std::unique_ptr<detail::Resident> matrix_;
};

}  // namespace gpuctx
