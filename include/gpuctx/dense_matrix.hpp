#pragma once

#include <gpuctx/resident_matrix.hpp>

#include <iosfwd>
#include <optional>

namespace gpuctx {

/// The direction in which a dense matrix is divided among devices.
enum class Cut {
  rows,     ///< Each device stores a block of whole rows.
  columns,  ///< Each device stores a block of whole columns, and the partial products are added.
};

/// How a dense matrix is stored on its devices, and how products with it are launched.
struct DenseLayout {
  /// Whether `split` divides the rows or the columns.
  Cut cut = Cut::rows;
  /// The block of each device. It must cover all rows or all columns.
  Split split = {};
  /// Whether each device stores its block in row-major order.
  bool transposed = false;
  /// Whether a product with host vectors is replayed as a CUDA graph.
  bool graph = false;
};

/// Prints one line, such as "rows, transposed, as a graph: GPU 0: [0, 10)".
GPUCTX_API std::ostream& operator<<(std::ostream& out, const DenseLayout& layout);

/// A dense matrix that stays in GPU memory, for repeated matrix-vector products.
///
/// After the first product with host vectors, later ones allocate nothing. They are fastest if x and y are
/// pinned and x is always at the same address.
template <Scalar T>
class DenseMatrix : public ResidentMatrix<T> {
 public:
  /// Copies a column-major matrix with leading dimension `lda` from any kind of memory, and blocks until the
  /// copy is complete.
  ///
  /// If no layout is given, it times products with host vectors on the active devices for up to a second and
  /// picks the fastest layout. Passing a layout skips that search and fixes the order of summation.
  DenseMatrix(Index rows, Index columns, const T* a, Index lda, const std::optional<DenseLayout>& layout = {})
      : ResidentMatrix<T>(detail::makeDense(detail::typeOf<T>, rows, columns, a, lda, layout)) {}

  /// Returns the layout in use. Pass it to another constructor to get the same layout without a search.
  const DenseLayout& layout() const { return detail::layoutOf(this->untyped()); }

  /// Replaces all values from a column-major matrix, and blocks until the copy is complete.
  void update(const T* a, Index lda) { update({0, this->rows()}, {0, this->columns()}, a, lda); }
  /// The same for one block of the matrix. `a` points to the first element of the block.
  void update(Range rows, Range columns, const T* a, Index lda) {
    detail::update(this->untyped(), rows, columns, a, lda);
  }
};

}  // namespace gpuctx
