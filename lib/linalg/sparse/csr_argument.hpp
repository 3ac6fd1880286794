#pragma once

#include <gpuctx/sparse_matrix.hpp>

#include <vector>

#include "linalg/blas.hpp"
#include "run/host_thread_pool.hpp"

namespace gpuctx::detail {

inline Index indexAt(const Untyped& indices, Index position) {
  return indices.elementBytes == 4 ? static_cast<const std::int32_t*>(indices.data)[position]
                                   : static_cast<const Index*>(indices.data)[position];
}

/// A caller's CSR matrix, checked, and with no entry twice: cuSPARSE promises nothing for those.
class GivenCsr {
 public:
  GivenCsr(Index rowCount, Index columnCount, Untyped givenPointers, Untyped givenColumns,
           Untyped givenValues, const Arithmetic& arithmetic, HostThreadPool& crew);
  GivenCsr(const GivenCsr&) = delete;
  GivenCsr& operator=(const GivenCsr&) = delete;
  ~GivenCsr() = default;

  Index start(Index row) const { return indexAt(rowPointers, row); }
  Index column(Index entry) const { return indexAt(columnIndices, entry); }

  const Index rows, columns;
  /// The caller's arrays, unless entries repeat.
  Untyped rowPointers, columnIndices, values;

 private:
  void validateSizes() const;
  /// Rejects a column that is out of range. True if an entry repeats.
  bool inspectColumns(HostThreadPool& crew) const;
  void addUpRepeats(const Arithmetic& arithmetic);

  std::vector<Index> ownPointers_, ownColumns_;
  std::vector<std::byte> ownValues_;
};

}  // namespace gpuctx::detail
