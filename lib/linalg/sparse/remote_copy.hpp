#pragma once

#include "copy/copy_batch.hpp"
#include "linalg/scoped_handles.hpp"
#include "linalg/sparse/descriptor.hpp"
#include "linalg/sparse/partitioned_rows.hpp"

namespace gpuctx::detail {

/// The copy of a RemoteRange of x from its owner to the device that needs it.
class RemoteCopy {
 public:
  RemoteCopy(const RemoteRange& remote, Range owned, const Blas& blas, Device& from, Device& to,
             std::byte* received)
      : owned_(owned),
        span_(remote.span),
        type_(blas.type),
        move_{&to, received + remote.offset * blas.bytes, &from, nullptr, remote.size() * blas.bytes} {
    if (!remote.gatherIndices.data) return;
    gatherIndices_ = uploadArray(from, remote.gatherIndices);
    gathered_ = {from, nullptr, remote.size(), blas.bytes};
    cusparseSpVecDescr_t descriptor = nullptr;
    check(
        cusparseCreateSpVec(&descriptor, owned.size(), remote.size(), gatherIndices_.data(), gathered_.data(),
                            indexTypeOf(remote.gatherIndices), CUSPARSE_INDEX_BASE_ZERO, type_),
        "creating a vector descriptor");
    descriptor_.reset(descriptor);
  }

  /// Queues the gather on the owner, if one is needed, and returns the copy.
  Move pack(const SpreadBytes& x) const {
    Move move = move_;
    move.source = descriptor_ ? gathered_.data() : x.part(*move.from, span_);
    if (!descriptor_) return move;
    const ScopedHandles handles(*move.from);
    check(cusparseGather(move.from->cusparse(),
                         describeVector(owned_.size(), x.part(*move.from, owned_), type_).get(),
                         descriptor_.get()),
          "gathering from a vector");
    return move;
  }

 private:
  Range owned_, span_;
  cudaDataType type_;
  Move move_;
  DeviceMemory gatherIndices_, gathered_;
  Descriptor<cusparseSpVecDescr> descriptor_{nullptr, cusparseDestroySpVec};
};

}  // namespace gpuctx::detail
