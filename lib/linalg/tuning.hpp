#pragma once

#include <gpuctx/range.hpp>

#include <cstddef>

// Machine-dependent constants of the linear algebra. Unless its comment gives a measurement, a constant is an
// estimate, and its section names the benchmark that is sensitive to it.

namespace gpuctx::detail::tuning {

// gemm: `./dev bench gemm`.

/// Host link bandwidth in bytes per second and direction, by the PCIe generation that came with a GPU. An
/// H100 on PCIe 5 x16 measured 53 to 55 GB/s (`./dev bench copy`); the other two are halved from that.
inline constexpr double pcie5BytesPerSecond = 50e9;
inline constexpr double pcie4BytesPerSecond = 25e9;
inline constexpr double pcie3BytesPerSecond = 12e9;
/// The factor by which a download slows while an upload runs, with a margin. That H100 measured 53 / 46.
inline constexpr double gemmDuplexSlowdown = 1.3;
/// Up to these total sizes of A, B and C, overlapping copies with compute gains less than its calls cost.
inline constexpr double gemmMaxSmallPinnedBytes = 6 << 20;
inline constexpr double gemmMaxSmallPageableBytes = 1 << 20;
/// For smaller matrices, querying the free memory costs more than it can save.
inline constexpr double gemmMinBytesToQueryMemory = 64 << 20;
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
inline constexpr Index gemmMinSlabBytes = Index{4} << 20;
inline constexpr Index gemmMinPanelBytes = Index{2} << 20;

// DenseMatrix: `./dev bench frames`.

/// An x up to this size is copied to pinned memory in less time than it takes to avoid the copy.
inline constexpr std::size_t denseMaxSmallXBytes = std::size_t{16} << 10;
/// For a longer y, applying alpha and beta on the host takes more time than a graph saves.
inline constexpr std::size_t denseMaxHostScaledYBytes = std::size_t{64} << 10;
/// A lower bound on the time to launch work on one device and wait for it.
inline constexpr double denseSecondsPerDevice = 2e-6;
/// Every device adds jitter, so an additional one must save at least this fraction of the time.
inline constexpr double denseMinGainPerDevice = 0.002;

// SparseMatrix and vectors: `./dev bench sparse`.

/// The host's time to queue one device's part of an SpMV.
inline constexpr double spmvSecondsPerDevice = 25e-6;
/// Passing over fewer empty rows takes less time than launching a second SpMV to skip them.
inline constexpr Index spmvMinSkippedRows = 100'000;
/// If a device needs this fraction of a range of x, copying the whole range is cheaper than a gather.
inline constexpr double spmvMinDensityToCopyRange = 0.85;
/// geam is slow on one long column, so axpby treats a long vector as a matrix. Both count elements.
inline constexpr Index axpbyMinMatrixSize = Index{128} << 10;
inline constexpr Index axpbyMatrixRows = 1024;

}  // namespace gpuctx::detail::tuning
