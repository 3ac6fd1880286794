#pragma once

#include "copy/copy.hpp"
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
        copy_(MemoryRef::ownedBy(to, received + remote.offset * blas.bytes),
              MemoryRef::ownedBy(from, nullptr), remote.size() * blas.bytes) {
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
  Copy pack(const SpreadBytes& x) const {
    Device& owner = *copy_.from.device;
    const MemoryRef source = copy_.from.at(descriptor_ ? gathered_.data() : x.part(owner, span_));
    const Copy copy(copy_.to, source, copy_.bytes());
    if (!descriptor_) return copy;
    const ScopedHandles handles(owner);
    check(cusparseGather(owner.cusparse(), describeVector(owned_.size(), x.part(owner, owned_), type_).get(),
                         descriptor_.get()),
          "gathering from a vector");
    return copy;
  }

 private:
  Range owned_, span_;
  cudaDataType type_;
  Copy copy_;  ///< without the address of its source
  DeviceMemory gatherIndices_, gathered_;
  Descriptor<cusparseSpVecDescr> descriptor_{nullptr, cusparseDestroySpVec};
};

}  // namespace gpuctx::detail
