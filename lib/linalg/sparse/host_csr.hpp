#pragma once

#include <gpuctx/range.hpp>

#include <cstddef>
#include <cstring>
#include <memory>

namespace gpuctx::detail {

/// Uninitialized, so that its pages are first touched by the threads that fill it.
using HostBytes = std::unique_ptr<std::byte[]>;  // NOLINT(modernize-avoid-c-arrays)
inline HostBytes allocateUninitialized(std::size_t bytes) { return HostBytes(new std::byte[bytes]); }

/// Uses 32-bit indices if `largest` fits, since an SpMV reads all of them.
struct IndexArray {
  IndexArray() = default;
  IndexArray(Index count, Index largest)
      : size(count),
        elementBytes(largest < INT32_MAX ? 4 : 8),
        data(allocateUninitialized(count * elementBytes)) {}

  void set(Index position, Index value) const {
    const auto narrow = static_cast<std::int32_t>(value);
    elementBytes == 4 ? std::memcpy(&data[position * 4], &narrow, 4)
                      : std::memcpy(&data[position * 8], &value, 8);
  }

  Index size = 0;
  std::size_t elementBytes = 4;
  HostBytes data;
};

/// A subset of the entries of some rows, as a CSR matrix in host memory.
struct HostCsr {
  Range rows;
  Index columns = 0;
  IndexArray rowPointers, columnIndices;
  const void* values = nullptr;
  HostBytes ownValues;  ///< null if `values` points into the user's array
};

}  // namespace gpuctx::detail
