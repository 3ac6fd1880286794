#pragma once

#include <gpuctx/resident_matrix.hpp>

#include <iosfwd>
#include <optional>

namespace gpuctx {

enum class Cut {
  rows,
  columns,
};

/// How a dense matrix lies on its devices, and how it is multiplied there.
struct DenseLayout {
  Cut cut = Cut::rows;
  /// Of all the rows, or all the columns.
  Split split = {};
  /// Whether each device keeps its block row by row.
  bool transposed = false;
  /// Whether a product with host vectors is replayed as a graph.
  bool graph = false;
};

/// "rows, transposed, as a graph: GPU 0: [0, 10)".
GPUCTX_API std::ostream& operator<<(std::ostream& out, const DenseLayout& layout);

/// A matrix that stays on the GPUs, for products that repeat. After the first, a product with host vectors
/// allocates nothing. It is fastest if x and y are pinned, and x is always in the same place.
template <Scalar T>
class DenseMatrix : public ResidentMatrix<T> {
 public:
  /// Copies a column-major matrix from memory of any kind. Unless a layout is given, it times products with
  /// host vectors on the active devices, for up to a second, and takes the fastest. A layout fixes the order
  /// of the sums.
  DenseMatrix(Index rows, Index columns, const T* a, Index lda, const std::optional<DenseLayout>& layout = {})
      : ResidentMatrix<T>(detail::makeDense(detail::typeOf<T>, rows, columns, a, lda, layout)) {}

  const DenseLayout& layout() const { return detail::layoutOf(this->untyped()); }

  /// Replaces all values, or those of a block whose first element is at `a`. Complete on return.
  void update(const T* a, Index lda) { update({0, this->rows()}, {0, this->columns()}, a, lda); }
  void update(Range rows, Range columns, const T* a, Index lda) {
    detail::update(this->untyped(), rows, columns, a, lda);
  }
};

}  // namespace gpuctx
