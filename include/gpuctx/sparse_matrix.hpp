#pragma once

#include <gpuctx/detail/untyped.hpp>
#include <gpuctx/resident_matrix.hpp>

#include <vector>

namespace gpuctx {

/// Chooses the devices that a SparseMatrix is stored on.
struct SparseOptions {
  /// Relative speeds, one per active device. Every device with a positive weight is used. If empty, gpuctx
  /// uses the devices' memory bandwidths, and only as many devices as make a product faster.
  std::vector<double> weights = {};
};

/// A CSR matrix that stays on the active devices, for repeated SpMV. Its rows are split by their number of
/// non-zeros.
///
/// During a product each device receives only the part of x that it reads. That transfer overlaps with the
/// multiplication by the part of x that the device already has.
template <Scalar T>
class SparseMatrix : public ResidentMatrix<T> {
 public:
  /// Validates and copies the three CSR arrays from host memory.
  ///
  /// Indices are zero-based signed integers of 32 or 64 bits. The columns in a row may be in any order, and
  /// duplicate entries are added.
  template <detail::Indices Pointers, detail::Indices Columns>
  SparseMatrix(Index rows, Index columns, const Pointers& rowPointers, const Columns& columnIndices,
               std::span<const T> values, const SparseOptions& options = {})
      : ResidentMatrix<T>(detail::makeSparse(detail::typeOf<T>, rows, columns, detail::Untyped(rowPointers),
                                             detail::Untyped(columnIndices), detail::Untyped(values),
                                             options)) {}
};

}  // namespace gpuctx
