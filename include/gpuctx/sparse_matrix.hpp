#pragma once

#include <gpuctx/detail/untyped.hpp>
#include <gpuctx/resident_matrix.hpp>

#include <vector>

namespace gpuctx {

struct SparseOptions {
  /// Relative speeds, one per active GPU; all that are above 0 are used. Empty: their memory bandwidths,
  /// and only as many devices as make a product faster.
  std::vector<double> weights = {};
};

/// A CSR matrix that stays on the active GPUs, its rows split by their non-zeros. In a product each device
/// receives only the part of x that it reads, while it multiplies by the part that it owns.
template <Scalar T>
class SparseMatrix : public ResidentMatrix<T> {
 public:
  /// Checks and copies three arrays in host memory. Indices count from 0, and have 32 or 64 bits. A row's
  /// columns may come in any order; entries that repeat are added.
  template <detail::Indices Pointers, detail::Indices Columns>
  SparseMatrix(Index rows, Index columns, const Pointers& rowPointers, const Columns& columnIndices,
               std::span<const T> values, const SparseOptions& options = {})
      : ResidentMatrix<T>(detail::makeSparse(detail::typeOf<T>, rows, columns, detail::Untyped(rowPointers),
                                             detail::Untyped(columnIndices), detail::Untyped(values),
                                             options)) {}
};

}  // namespace gpuctx
