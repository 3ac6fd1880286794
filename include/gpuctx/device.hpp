#pragma once

#include <gpuctx/detail/per_thread_order.hpp>
#include <gpuctx/export.hpp>
#include <gpuctx/guard.hpp>
#include <gpuctx/handles.hpp>
#include <gpuctx/lease.hpp>
#include <gpuctx/peer.hpp>
#include <gpuctx/range.hpp>
#include <gpuctx/score.hpp>

#include <cuda_runtime.h>
#include <atomic>
#include <compare>
#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>

namespace gpuctx {
namespace detail {
struct DeviceState;
}

/// The device memory of a GPU, as `cudaMemGetInfo` reports it.
struct MemoryInfo {
  std::size_t freeBytes = 0;   ///< Not allocated by any process. Memory cached in gpuctx's pool is not free.
  std::size_t totalBytes = 0;  ///< Allocated and free memory together.
};

/// A compute capability, or a version of CUDA.
struct Version {
  int major = 0;  ///< The 12 in 12.6.
  int minor = 0;  ///< The 6 in 12.6.

  /// Compares the major numbers first, then the minor numbers.
  friend constexpr auto operator<=>(const Version&, const Version&) = default;
};

/// A one-dimensional launch configuration, for `kernel<<<size.blocks, size.threads, 0, device.stream()>>>`.
struct LaunchSize {
  unsigned blocks = 0;   ///< Blocks in the grid.
  unsigned threads = 0;  ///< Threads in each block.
};

/// The precision of cuBLAS arithmetic on `float`.
enum class MathMode {
  full,  ///< The full precision of the type. This is the default.
  tf32,  ///< Products run on tensor cores, with inputs rounded to a 10-bit mantissa.
};

/// One GPU, or one slice of a GPU, with its stream and its library handles.
///
/// Devices belong to the GpuContext and are never copied, moved or destroyed, so a reference stays valid
/// until the process exits. Any thread may call any member.
///
/// A device *starts*, which means that it gets its CUDA context, when a stream, a handle or a guard is first
/// requested. The const members never start it.
class GPUCTX_API Device {
 public:
  /// Not copyable: pass a `Device&`.
  Device(const Device&) = delete;
  /// Not assignable.
  Device& operator=(const Device&) = delete;

  /// Returns its index in the GpuContext. Without slices this equals `ordinal()`.
  int id() const { return id_; }
  /// Returns the number that `cudaSetDevice` takes for its GPU. Slices of one GPU have the same ordinal.
  int ordinal() const;
  /// Returns the UUID of its GPU as nvidia-smi prints it, "GPU-...". Unlike an ordinal, it identifies the
  /// same GPU in every process. The view stays valid until the process exits.
  std::string_view uuid() const;
  /// Returns the product name of its GPU. The view stays valid until the process exits.
  std::string_view name() const;
  /// Returns true if it is a subset of a GPU's SMs rather than a whole GPU. See `GpuContext::setSlices`.
  bool isSlice() const;
  /// Returns the cached result of `cudaGetDeviceProperties`. For a slice, `multiProcessorCount` is the number
  /// of SMs that the driver granted it.
  const cudaDeviceProp& properties() const;
  /// Returns, for example, 9.0 for an H100.
  Version computeCapability() const;
  /// Returns the peak SM clock rate in Hz.
  double clockRate() const;
  /// Returns the number of FP32 cores in each SM, from a table of architectures.
  int coresPerSM() const;
  /// Returns `coresPerSM()` times the number of SMs.
  int cores() const;

  /// Returns the peak FP32 rate in FLOP/s.
  double computePerf() const { return score(Score::fp32); }
  /// Returns a peak rate in FLOP/s or bytes/s, computed from the hardware's specifications rather than
  /// measured. It is always finite and positive.
  double score(Score kind) const;
  /// Returns true if the score rests on a guess: for an unknown architecture, for a clock rate that is
  /// reported as 0, and for the bandwidth of a slice.
  bool scoreIsEstimate(Score kind = Score::fp32) const;

  /// Returns false if its GPU's compute mode is prohibited, or if the last attempt to start it failed. A
  /// later successful start makes it usable again.
  bool isUsable() const;
  /// Returns the reason why `isUsable()` is false, or an empty string if it is true.
  std::string whyUnusable() const;
  /// Returns true from its first use until `release()`.
  bool isStarted() const;
  /// Queries the free and total memory of its GPU, which all slices of that GPU share. Starts the device.
  MemoryInfo memory();

  /// Returns the device's *main stream*, which is created on first use and is valid until `release()`.
  ///
  /// Only one thread at a time may use the main stream and its handles; other threads take a `lease()`. On a
  /// whole GPU it is a blocking stream, so it synchronizes with the legacy default stream.
  cudaStream_t stream() { return made(stream_); }
  /// Returns the cuBLAS handle that is bound to the main stream. It is created on first use and is valid
  /// until `release()`. Outside a body, make the device current before you use it.
  cublasHandle_t cublas() { return made(cublas_); }
  /// Returns the cuSPARSE handle that is bound to the main stream, under the same rules as `cublas()`.
  cusparseHandle_t cusparse() { return made(cusparse_); }
  /// Returns the primary context of its GPU, for use with the driver API. Starts the device.
  CUcontext cudaContext();
  /// Creates the main stream and both handles now, so that no later call pays for that.
  void warmUp();
  /// Returns another stream with its own handles, so that a thread can use the device concurrently with
  /// others.
  [[nodiscard]] Lease lease();

  /// Returns the mode that cuBLAS handles have at the start of a body or a lease.
  MathMode mathMode() const;
  /// Sets the math mode of the main cuBLAS handle immediately, and of leases that are taken from now on.
  void setMathMode(MathMode mode);

  /// Returns the number of threads per block that `launchSize(n)` uses; initially 256.
  int blockSize() const;
  /// Sets `blockSize()` for all threads. Throws an Error if the GPU does not allow blocks of that size.
  void setBlockSize(int threads);
  /// Returns enough blocks of `blockSize()` threads for one thread per item, and at least one block. Throws
  /// an Error if that exceeds the maximum grid size.
  LaunchSize launchSize(Index n) const { return launchSize(n, blockSize()); }
  /// The same, with the given number of threads per block.
  LaunchSize launchSize(Index n, int threads) const;

  /// Makes the device current on this thread until the returned guard is destroyed.
  [[nodiscard]] DeviceGuard activate() { return DeviceGuard(*this); }
  /// Makes the device current on this thread and leaves it current, like `cudaSetDevice`.
  void makeCurrent();

  /// Makes the main stream wait for the work already enqueued on the other device's main stream. Does not
  /// block the host.
  void orderAfter(Device& other);
  /// Makes the main stream wait for the work already enqueued on a stream of any GPU. A null stream means the
  /// default stream of this device's GPU. Does not block the host.
  void orderAfter(cudaStream_t other);
  /// The reverse of `orderAfter`: makes the other stream wait for the work already enqueued on the main
  /// stream.
  void orderBefore(cudaStream_t other);
  /// Blocks until the work on the main stream, on the streams of leases and on the default stream has
  /// finished.
  void synchronize();

  /// Returns how this device can access the other device's memory. It does not enable peer access.
  PeerLink peer(const Device& other) const;
  /// Enables peer access to the other device and verifies it with a test pattern, if the link's state is
  /// still `PeerState::possible`. That starts both devices. If CUDA refuses access or the pattern arrives
  /// corrupted, the call does not throw: the state becomes `PeerState::staged`.
  PeerLink openPeer(Device& other);

  /// Waits for the device, then destroys its PerDevice objects, followed by everything that gpuctx created on
  /// it, such as streams and handles. The CUDA context and your own allocations are kept, and the device
  /// starts again on its next use.
  ///
  /// No other thread may be using the device during the call, except through a lease.
  void release();

 private:
  friend struct detail::DeviceState;
  Device(int id, detail::DeviceState& state) : id_(id), state_(state) {}
  ~Device() = default;

  template <class Handle>
  Handle made(const std::atomic<Handle>& handle) {
    if (const Handle ready = handle.load(std::memory_order_acquire)) [[likely]]
      return ready;
    make(&handle);
    return handle.load(std::memory_order_acquire);
  }
  void make(const void* handle);

  std::atomic<cudaStream_t> stream_ = nullptr;
  std::atomic<cublasHandle_t> cublas_ = nullptr;
  std::atomic<cusparseHandle_t> cusparse_ = nullptr;
  const int id_;
  detail::DeviceState& state_;
};

/// Prints one line with the id, name, number of SMs, memory and score.
GPUCTX_API std::ostream& operator<<(std::ostream& out, const Device& device);
/// Prints, for example, "3.2 of 79.2 GiB used, 76.0 GiB free".
GPUCTX_API std::ostream& operator<<(std::ostream& out, MemoryInfo memory);
/// Prints, for example, "9.0".
GPUCTX_API std::ostream& operator<<(std::ostream& out, Version version);
/// Returns a table of the device's sizes and limits, one per line.
GPUCTX_API std::string propertyTable(const Device& device);

}  // namespace gpuctx
