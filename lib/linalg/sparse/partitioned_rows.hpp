#pragma once

#include <vector>

#include "linalg/sparse/csr_argument.hpp"
#include "linalg/sparse/host_csr.hpp"

namespace gpuctx::detail {

/// The elements of x that a device needs from one other device.
struct RemoteRange {
  int owner;
  Range span;
  IndexArray gatherIndices;  ///< relative to the owner's part; null to copy the whole span
  Index offset;              ///< in the receive buffer

  Index size() const { return gatherIndices.data ? gatherIndices.size : span.size(); }
};

/// One device's rows, with the entries partitioned by whether that device owns their element of x.
struct PartitionedRows {
  /// The entries in the device's own columns. Column indices are relative to the first of those.
  HostCsr diagonal;
  /// The other entries, for the ranges of rows that have any. Column indices refer to the receive buffer.
  std::vector<HostCsr> offDiagonal;
  std::vector<RemoteRange> remoteRanges;
};

PartitionedRows partitionRows(const CsrArgument& matrix, Range rows, Range localColumns,
                              const Split& columnSplit, HostThreadPool& threads);

}  // namespace gpuctx::detail
