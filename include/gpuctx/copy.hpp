#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

#include <cstddef>
#include <type_traits>

// Copies between any two kinds of memory: pageable, pinned, managed, or that of any GPU. Any thread may make
// them, in a body too. A null pointer, a size that runs past a CUDA allocation, and ranges that partly
// overlap are an Error before anything is written. A copy onto itself does nothing.

namespace gpuctx {

/// What can be moved between host and devices as bytes.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && !std::is_const_v<T>;

/// Complete on return. It follows what is queued on the default and main streams of the GPUs whose memory it
/// touches; in a body on a slice, that slice's.
GPUCTX_API void copyBytes(void* to, const void* from, std::size_t bytes);

/// Takes its place in a stream of any GPU, and in the main streams of the other GPUs whose memory it touches.
/// With pinned and device memory the host does not wait, once the pair of GPUs has been used. Pageable memory
/// has been read or written on return.
GPUCTX_API void copyBytesAsync(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

/// As `copyBytes`, for `rows` runs of `rowBytes` bytes that begin a pitch apart. Pitches are in bytes.
GPUCTX_API void copyRows(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                         std::size_t rowBytes, std::size_t rows);
GPUCTX_API void copyRowsAsync(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                              std::size_t rowBytes, std::size_t rows, cudaStream_t stream);

}  // namespace gpuctx
