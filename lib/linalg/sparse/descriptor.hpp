#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/check.hpp>

#include <cusparse.h>

#include "copy/route.hpp"
#include "linalg/sparse/host_csr.hpp"

namespace gpuctx::detail {

/// Owns a cuSPARSE descriptor.
template <class T>
using Descriptor = std::unique_ptr<T, cusparseStatus_t (*)(const T*)>;

inline Descriptor<cusparseDnVecDescr> describeVector(Index size, const void* values, cudaDataType type) {
  cusparseDnVecDescr_t descriptor = nullptr;
  check(cusparseCreateDnVec(&descriptor, size, const_cast<void*>(values), type),
        "creating a vector descriptor");
  return {descriptor, cusparseDestroyDnVec};
}

inline DeviceMemory uploadArray(Device& device, const void* data, Index count, std::size_t elementBytes) {
  DeviceMemory memory(device, nullptr, count, elementBytes);
  const StreamRef main = StreamRef::mainOf(device);
  synchronizeOnError(std::array{main}, [&] {
    enqueueCopy({MemoryRef::ownedBy(device, memory.data()), MemoryRef().at(data), memory.bytes()}, device,
                main);
    main.synchronize();
  });
  return memory;
}

inline DeviceMemory uploadArray(Device& device, const IndexArray& indices) {
  return uploadArray(device, indices.data.get(), indices.size, indices.elementBytes);
}

inline cusparseIndexType_t indexTypeOf(const IndexArray& indices) {
  return indices.elementBytes == 4 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
}

}  // namespace gpuctx::detail
