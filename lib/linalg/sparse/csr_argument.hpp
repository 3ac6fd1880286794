#pragma once

#include <gpuctx/sparse_matrix.hpp>

#include <vector>

#include "device/node.hpp"
#include "linalg/blas.hpp"

namespace gpuctx::detail {

inline Index indexAt(const Untyped& indices, Index position) {
  return indices.elementBytes == 4 ? static_cast<const std::int32_t*>(indices.data)[position]
                                   : static_cast<const Index*>(indices.data)[position];
}

/// A CSR matrix that the user passed, validated and free of duplicate entries, for which cuSPARSE's behaviour
/// is undefined.
class CsrArgument {
 public:
  CsrArgument(Index rowCount, Index columnCount, Untyped givenPointers, Untyped givenColumns,
              Untyped givenValues, const Blas& blas, Node& node);
  CsrArgument(const CsrArgument&) = delete;
  CsrArgument& operator=(const CsrArgument&) = delete;
  ~CsrArgument() = default;

  Index start(Index row) const { return indexAt(rowPointers, row); }
  Index column(Index entry) const { return indexAt(columnIndices, entry); }

  const Index rows, columns;
  /// The user's arrays or, if those have duplicates, copies in which the duplicates are summed.
  Untyped rowPointers, columnIndices, values;

 private:
  void validateSizes(Node& node) const;
  /// Throws if a column is out of range. Returns whether a row has duplicate columns.
  bool inspectColumns(HostThreadPool& threads) const;
  void sumDuplicates(const Blas& blas);

  std::vector<Index> ownPointers_, ownColumns_;
  std::vector<std::byte> ownValues_;
};

}  // namespace gpuctx::detail
