#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

#include <cstddef>
#include <type_traits>

/// @file
/// Copies between any two kinds of memory: pageable, pinned, managed, or device memory of any GPU.
///
/// Any thread may call these functions, also from inside a body. A null pointer, a size that runs past the
/// end of a CUDA allocation, or ranges that partly overlap throw an Error before anything is written. Copying
/// a range onto itself does nothing.

namespace gpuctx {

/// A type that can be copied between the host and devices as raw bytes.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && !std::is_const_v<T>;

/// Copies memory and blocks until the copy is complete. The copy first waits for work already enqueued on the
/// default and main streams of the GPUs whose memory it accesses. In a body on a slice, it waits for that
/// slice's streams.
GPUCTX_API void copyBytes(void* to, const void* from, std::size_t bytes);

/// Enqueues a copy on a stream of any GPU. The copy also waits for the main streams of the other GPUs whose
/// memory it accesses, and those streams then wait for the copy.
///
/// With pinned and device memory the call does not block, except for the first copy between a pair of GPUs.
/// With pageable memory it blocks until that memory has been read or written.
GPUCTX_API void copyBytesAsync(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

/// Like `copyBytes`, for `rows` rows of `rowBytes` bytes each, as in `cudaMemcpy2D`. A pitch is the distance
/// in bytes between the starts of consecutive rows.
GPUCTX_API void copyRows(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                         std::size_t rowBytes, std::size_t rows);
/// Like `copyRows`, but ordered in a stream as `copyBytesAsync` is.
GPUCTX_API void copyRowsAsync(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                              std::size_t rowBytes, std::size_t rows, cudaStream_t stream);

}  // namespace gpuctx
