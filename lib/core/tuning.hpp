#pragma once

#include <gpuctx/range.hpp>

#include <chrono>
#include <cstddef>

// Every constant whose best value depends on the machine.
//
// A measurement in a comment is from one H100 80GB HBM3 with PCIe 5 x16, 16 CPU cores and CUDA 13.0. A
// constant without one is an estimate: its neighbouring values have not been compared. Each heading names the
// benchmarks (`./dev bench NAME`) that show the effect of its constants.
namespace gpuctx::detail::tuning {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

// ---- Threads: `dispatch` and `stream`

/// How long an idle thread spins before it sleeps. Waking a thread costs more than a small `run`, so this
/// covers the gap between back-to-back calls.
inline constexpr std::chrono::microseconds spinTime(200);
/// The most host threads that help a copy. With their caller they should saturate a node's memory
/// bandwidth.
inline constexpr std::size_t maxHostThreads = 31;

// ---- Device memory: `allocate`

/// Deferred frees are flushed at this many buffers, or at the GPU's memory divided by the second number. Each
/// flush costs one barrier on the default stream.
inline constexpr std::size_t freeBatchCount = 64;
inline constexpr std::size_t freeBatchesPerGpuMemory = 64;
/// A pool grows in steps, and CUDA keeps the last 2 MiB. Both were measured by filling the GPU.
inline constexpr std::size_t poolStepBytes = 32 * mebibyte;
inline constexpr std::size_t driverReserveBytes = 2 * mebibyte;
/// For the streams and kernels that are loaded later.
inline constexpr std::size_t loadReserveBytes = 16 * mebibyte;
/// For the alignment of each array, and the small buffers next to the arrays.
inline constexpr std::size_t alignmentReserveBytes = mebibyte;

// ---- Copies: `copy` and `stream`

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
/// A shorter segment of a broadcast or sum costs more in calls than it saves. Measuring it needs several
/// physical GPUs.
inline constexpr std::size_t minSegmentBytes = 4 * mebibyte;

// ---- streamThrough: `stream`

/// Each device has up to this many pieces in flight, in this much memory unless an item needs more.
inline constexpr std::size_t streamSlots = 4;
inline constexpr std::size_t streamBudgetBytes = 64 * mebibyte;
/// A shorter piece costs more in calls than on the link.
inline constexpr std::size_t minStreamPieceBytes = mebibyte;
/// The fewest pieces for a device, since its first upload and its last download overlap with nothing.
inline constexpr Index streamPiecesPerDevice = 16;

// ---- ChunkScheduler: `unknown`, and the made-up nodes of test/split. See Note [Sizing a chunk].
// A fraction of the items is multiplied by the device's fraction of the total speed.

/// A score may be far off, so chunks start small and grow by a factor with each timing.
inline constexpr double firstChunkFraction = 1.0 / 400;
inline constexpr double chunkGrowth = 8;
/// Two chunks of this size still fit in the ideal time if their items cost five times the mean.
inline constexpr double maxChunkFraction = 1.0 / 11;
/// A normal chunk is this fraction of the remaining items, but no smaller than `minChunkFraction`.
inline constexpr double chunkOfRemaining = 1.0 / 16;
inline constexpr double minChunkFraction = 1.0 / 700;
/// If the remaining items cost nothing, the job ends at once. So a normal chunk lasts at most a fraction of
/// the elapsed time plus the weighted forecast of the remaining time.
inline constexpr double chunkOfJobTime = 1.0 / 32;
inline constexpr double forecastWeight = 0.4;
/// A slower device's chunks shrink further, by its speed relative to the fastest raised to this power.
inline constexpr double slowDeviceExponent = 0.25;
/// The longest delay of a stop request or a progress report.
inline constexpr double maxChunkSeconds = 0.05;
/// To amortize its latency, a chunk lasts this many latencies, up to a fraction of the remaining items.
inline constexpr double latenciesPerChunk = 60;
inline constexpr double amortizedChunkOfRemaining = 0.25;
inline constexpr double minLatenciesPerChunk = 6;
/// The latency is timed again when the elapsed time or the items' cost has grown by these factors, but at
/// most once in `latenciesPerProbe`.
inline constexpr double probeTimeFactor = 8;
inline constexpr double probeCostFactor = 4;
inline constexpr double latenciesPerProbe = 40;
/// A shorter chunk measures the latency more than the speed.
inline constexpr double latenciesToMeasureRate = 2;
/// The weight of the earlier chunks in the moving average of the total rate.
inline constexpr double rateDecay = 0.5;
/// A comparison of two devices is weighted by its duration. The scores weigh as much as this many of the
/// shortest chunks, and each new comparison multiplies the weight of the older ones by `comparisonDecay`.
inline constexpr double scoreWeightInChunks = 20;
inline constexpr double comparisonDecay = 0.6;
/// The finished chunks that are kept to be compared with neighbors that finish later.
inline constexpr std::size_t timingsKeptPerDevice = 64;
/// A device that is slower than expected by more than this factor gets smaller chunks at once.
inline constexpr double toleratedSlowdown = 1.5;

// ---- BalanceModel and RunTimes: `repeated`, and the made-up nodes of test/split.
// Errors, gains and imbalances are fractions of a time.

inline constexpr std::size_t splitsKept = 8;
/// The smallest error of a timing. Costs and speeds drift, so the error grows with each later split.
inline constexpr double minTimingError = 0.002;
inline constexpr double timingErrorPerSplit = 0.004;
/// A smaller gain is not worth moving data for.
inline constexpr double minGain = 0.005;
/// Until the noise has been measured, an imbalance up to this may be noise.
inline constexpr double plausibleNoise = 0.15;
inline constexpr int maxRunsBetweenTrials = 256;
inline constexpr std::size_t runsKept = 16;
inline constexpr std::size_t noiseSamplesKept = 256;
/// A device has changed its speed if two runs in a row deviate by both `changeOverNoise` times the noise and
/// `minChange`, in the same direction.
inline constexpr double changeOverNoise = 3.5;
inline constexpr double minChange = 0.02;

// ---- fitCosts: the same. See Note [Fitting speeds and costs]. Deviations and steps are in natural
// logarithms.

inline constexpr int cellsPerShare = 4;
/// The typical error of a weight, and the typical change in cost from the first item to the last.
inline constexpr double weightSigma = 0.15;
inline constexpr double costSigma = 2.0;
inline constexpr int maxFitSteps = 24;
inline constexpr double maxFitStep = 1.5;
inline constexpr double minFitStep = 2e-3;
/// A limit keeps the time of a step linear in the devices. Limits from 30 to 100 balanced about equally.
inline constexpr int maxSolverIterations = 50;
inline constexpr double solverTolerance = 1e-4;

// ---- gemm: `gemm`

/// Host link bandwidth in bytes per second and direction, by the PCIe generation that came with a GPU. An
/// H100 on PCIe 5 x16 measured 53 to 55 GB/s (`copy`); the other two are halved from that.
inline constexpr double pcie5BytesPerSecond = 50e9;
inline constexpr double pcie4BytesPerSecond = 25e9;
inline constexpr double pcie3BytesPerSecond = 12e9;
/// The factor by which a download slows while an upload runs, with a margin. That H100 measured 53 / 46.
inline constexpr double gemmDuplexSlowdown = 1.3;
/// Up to these total sizes of A, B and C, overlapping copies with compute gains less than its calls cost.
inline constexpr double gemmMaxSmallPinnedBytes = 6 * mebibyte;
inline constexpr double gemmMaxSmallPageableBytes = mebibyte;
/// For smaller matrices, querying the free memory costs more than it can save.
inline constexpr double gemmMinBytesToQueryMemory = 64 * mebibyte;
/// The host's time for each additional device, and for each block of C.
inline constexpr double gemmSecondsPerPart = 150e-6;
/// A slab's depth in elements. A thinner slab spends its time reading and writing C. Later slabs are thicker,
/// up to this multiple of the first; beyond that they only take more memory.
inline constexpr Index gemmMinSlabDepth = 256;
inline constexpr Index gemmMaxSlabGrowth = 8;
/// Panels per block, and a panel's width in elements. No compute overlaps the download of the last panel, so
/// it should be narrow, but narrow panels leave SMs idle.
inline constexpr Index gemmMaxPanels = 12;
inline constexpr Index gemmMinPanelWidth = 64;
/// Below these sizes, the calls cost more than the copy.
inline constexpr Index gemmMinSlabBytes = 4 * mebibyte;
inline constexpr Index gemmMinPanelBytes = 2 * mebibyte;

// ---- DenseMatrix: `frames`

/// An x up to this size is copied to pinned memory in less time than it takes to avoid the copy.
inline constexpr std::size_t denseMaxSmallXBytes = 16 * kibibyte;
/// For a longer y, applying alpha and beta on the host takes more time than a graph saves.
inline constexpr std::size_t denseMaxHostScaledYBytes = 64 * kibibyte;
/// A lower bound on the time to launch work on one device and wait for it.
inline constexpr double denseSecondsPerDevice = 2e-6;
/// Every device adds jitter, so an additional one must save at least this fraction of the time.
inline constexpr double denseMinGainPerDevice = 0.002;

// ---- SparseMatrix and vectors: `sparse`

/// The host's time to queue one device's part of an SpMV.
inline constexpr double spmvSecondsPerDevice = 25e-6;
/// Passing over fewer empty rows takes less time than launching a second SpMV to skip them.
inline constexpr Index spmvMinSkippedRows = 100'000;
/// If a device needs this fraction of a range of x, copying the whole range is cheaper than a gather.
inline constexpr double spmvMinDensityToCopyRange = 0.85;
/// geam is slow on one long column, so axpby treats a long vector as a matrix. Both count elements.
inline constexpr Index axpbyMinMatrixSize = 128 * kibibyte;
inline constexpr Index axpbyMatrixRows = 1024;

// ---- MPI: `ranks`

/// The bytes that one MPI call moves through pinned host memory, and through device memory for a CUDA-aware
/// MPI. The second was never timed.
inline constexpr Index mpiHostWindowBytes = 2 * mebibyte;
inline constexpr Index mpiDeviceWindowBytes = 32 * mebibyte;

// ---- The thresholds below which `gpuctx check` calls a node slow

/// As a fraction of the device's score. A healthy GPU reaches about three quarters of it in `gpuctx check`.
inline constexpr double checkMinFractionOfScore = 0.4;
/// As a fraction of the fastest host link among the node's GPUs of the same model.
inline constexpr double checkMinFractionOfBestLink = 0.5;
/// In bytes per second. This is just over the nominal rate of four PCIe 3 lanes.
inline constexpr double checkMinLinkBytesPerSecond = 4e9;

}  // namespace gpuctx::detail::tuning
