#pragma once

#include <gpuctx/detail/resident.hpp>
#include <gpuctx/scalar.hpp>
#include <gpuctx/spread_array.hpp>

#include <memory>
#include <span>

namespace gpuctx {

/// What DenseMatrix and SparseMatrix have in common. A matrix keeps its devices, whatever `setActiveGPUs`
/// does later, and serves one thread at a time. Its calls take turns with the context's, and are an Error in
/// a body.
template <Scalar T>
class ResidentMatrix {
 public:
  Index rows() const { return rowSplit().range().size(); }
  Index columns() const { return columnSplit().range().size(); }
  /// The splits for a spread y and a spread x. For a square matrix they are the same.
  const Split& rowSplit() const { return untyped().rowSplit; }
  const Split& columnSplit() const { return untyped().columnSplit; }

  /// y = alpha A x + beta y, for vectors in host memory. Complete on return. y is not read if beta is 0.
  /// It follows what is queued on the main and default streams of its devices and of all active ones.
  void multiply(T alpha, std::span<const T> x, T beta, std::span<T> y) {
    untyped().multiply(alpha, x.data(), x.size(), beta, y.data(), y.size());
  }
  /// The same for two different vectors on those splits. It is ordered as their own calls are, and does not
  /// wait.
  void multiply(T alpha, const SpreadArray<T>& x, T beta, SpreadArray<T>& y) {
    untyped().multiply(alpha, x.untyped(), beta, y.untyped());
  }

 protected:
  explicit ResidentMatrix(std::unique_ptr<detail::Resident> matrix) : matrix_(std::move(matrix)) {}
  detail::Resident& untyped() const { return detail::Resident::of(matrix_); }

 private:
  std::unique_ptr<detail::Resident> matrix_;
};

}  // namespace gpuctx
