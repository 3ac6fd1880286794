#pragma once

#include <gpuctx/range.hpp>

#include <chrono>
#include <cstddef>

// Every constant whose best value depends on the machine. None affects a result, only the time to get it.
//
// "Tuned" means chosen by timing the named benchmark on one H100 80GB HBM3 (PCIe 5 x16, 16 CPU cores, CUDA
// 13.0). "Estimate" means that no benchmark has compared values.
namespace gpuctx::detail::tuning {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

// ---- Threads

/// How long an idle thread spins before it sleeps. Waking a thread costs more than a small `run`, so this
/// covers the gap between back-to-back calls. Estimate; `dispatch` shows both cases.
inline constexpr std::chrono::microseconds spinTime(200);
/// The most host threads that help a copy. With their caller they should saturate a node's memory
/// bandwidth. Estimate; in `stream`, 16 threads are still faster than 8.
inline constexpr std::size_t maxHostThreads = 31;

// ---- Device memory

/// Deferred frees are flushed at this many buffers, or at the GPU's memory divided by the second
/// number. Each flush
/// costs one barrier on the default stream. Estimates; see `allocate`.
inline constexpr std::size_t freeBatchCount = 64;
inline constexpr std::size_t freeBatchesPerGpuMemory = 64;

// ---- Copies. All are tuned with `copy` and `stream`, unless marked.

inline constexpr std::size_t stagingBufferBytes = 4 * mebibyte;
/// The staging buffers that one upload or one download cycles through. See Note [Staging and CPU caches].
inline constexpr std::size_t uploadBuffers = 10;
inline constexpr std::size_t downloadBuffers = 16;
/// The bytes at either end of a copy that are kept out of the cores' caches explicitly.
inline constexpr std::size_t uncachedEdgeBytes = 32 * mebibyte;
/// With fewer host threads than this, they limit a copy and the PCIe link does not.
inline constexpr std::size_t threadsToSaturateLink = 7;
/// Even a short copy is cut into this many pieces of at least these bytes, so that the link and the host
/// threads overlap.
inline constexpr std::size_t minStagedPieces = 8;
inline constexpr std::size_t minStagedPieceBytes = 256 * kibibyte;
/// A shorter copy of pageable memory is faster by cudaMemcpyAsync than by staging buffers.
inline constexpr std::size_t minStagedBytes = mebibyte;
/// CUDA sends an upload of up to this size along with its commands, and does not block.
inline constexpr std::size_t maxInlineUploadBytes = 32 * kibibyte;
/// One thread finishes a shorter host-to-host copy before a second could wake.
inline constexpr std::size_t minParallelHostCopyBytes = mebibyte;
/// The bytes in one task of a host copy. Shorter tasks contend for the pool's lock, and longer ones leave
/// threads idle.
inline constexpr std::size_t minHostTaskBytes = 128 * kibibyte;
inline constexpr std::size_t maxHostTaskBytes = 256 * kibibyte;
/// A shorter segment of a broadcast or sum costs more in calls than it saves. Estimate: it needs several
/// physical GPUs to measure.
inline constexpr std::size_t minSegmentBytes = 4 * mebibyte;

// ---- streamThrough. All are tuned with `stream`.

/// Each device has up to this many pieces in flight, in this much memory unless an item needs more.
inline constexpr std::size_t streamSlots = 4;
inline constexpr std::size_t streamBudgetBytes = 64 * mebibyte;
/// A shorter piece costs more in calls than on the link.
inline constexpr std::size_t minStreamPieceBytes = mebibyte;
/// The fewest pieces for a device, since its first upload and its last download overlap with nothing.
inline constexpr Index streamPiecesPerDevice = 16;

}  // namespace gpuctx::detail::tuning
