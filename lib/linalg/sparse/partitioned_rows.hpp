#pragma once

#include <memory>
#include <vector>

#include "linalg/sparse/csr_argument.hpp"

// Sorts the entries of a device's rows by who owns their columns, on the host.

namespace gpuctx::detail {

/// Left unset, and so untouched until the threads fill it.
using HostBytes = std::unique_ptr<std::byte[]>;  // NOLINT(modernize-avoid-c-arrays)

/// Indices of 32 bits where they fit, since a product reads them all.
struct IndexArray {
  IndexArray() = default;
  IndexArray(Index count, Index largest);
  void set(Index position, Index value) const;

  Index size = 0;
  std::size_t elementBytes = 4;
  HostBytes data;
};

/// Some entries of some rows, as a matrix of their own.
struct HostCsr {
  Range rows;
  Index columns = 0;
  IndexArray rowPointers, columnIndices;
  const void* values = nullptr;
  HostBytes ownValues;  ///< null if `values` are the caller's
};

/// The part of x that a device needs from one owner.
struct Need {
  int owner;
  Range span;
  IndexArray picks;  ///< counted from the start of the owner's part; none for the whole span
  Index offset;      ///< in the needed values of all owners

  Index size() const { return picks.data ? picks.size : span.size(); }
};

struct SortedRows {
  /// The entries in the device's own columns, which are counted from the first of those.
  HostCsr own;
  /// The others, of rows that have any. Their columns count the needed values.
  std::vector<HostCsr> foreign;
  std::vector<Need> needs;
};

SortedRows sortRows(const GivenCsr& matrix, Range rows, Range ownColumns, const Split& columnSplit,
                    HostThreadPool& crew);

}  // namespace gpuctx::detail
