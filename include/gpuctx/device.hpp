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

struct MemoryInfo {
  std::size_t freeBytes = 0;
  std::size_t totalBytes = 0;
};

/// A compute capability, or a version of CUDA.
struct Version {
  int major = 0;
  int minor = 0;

  friend constexpr auto operator<=>(const Version&, const Version&) = default;
};

/// For `kernel<<<size.blocks, size.threads, 0, device.stream()>>>`.
struct LaunchSize {
  unsigned blocks = 0;
  unsigned threads = 0;
};

enum class MathMode {
  full,  ///< every bit of the type
  tf32,  ///< float products on tensor cores, from inputs rounded to 10 bits of fraction
};

/// One GPU, or one slice of one. It is never copied, moved or destroyed, so a reference to it stays good.
/// Any thread may call any member; the const ones create no CUDA context.
class GPUCTX_API Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  /// Its index in the context; without slices, its ordinal.
  int id() const { return id_; }
  /// CUDA's number for its GPU; slices of one GPU share it.
  int ordinal() const;
  /// "GPU-..." as nvidia-smi prints it. Unlike an ordinal, it means the same GPU in every process.
  std::string_view uuid() const;
  std::string_view name() const;
  bool isSlice() const;
  /// For a slice, `multiProcessorCount` is what it was granted.
  const cudaDeviceProp& properties() const;
  Version computeCapability() const;
  /// Peak, in Hz.
  double clockRate() const;
  int coresPerSM() const;
  int cores() const;

  /// Peak FP32 FLOP/s.
  double computePerf() const { return score(Score::fp32); }
  /// Finite and positive.
  double score(Score kind) const;
  /// True for an unknown architecture, a clock that reads 0, and the bandwidth of a slice.
  bool scoreIsEstimate(Score kind = Score::fp32) const;

  /// False if its GPU is prohibited, or its last start failed. A later start that succeeds makes it usable
  /// again.
  bool isUsable() const;
  std::string whyUnusable() const;
  /// Whether it has been used since the process began or it was released.
  bool isStarted() const;
  /// Starts the device. Slices of one GPU share one memory.
  MemoryInfo memory();

  /// The main stream and its handles, made on first use and good until `release()`. They serve one thread at
  /// a time; others take a lease. On a whole GPU the stream is ordered with the legacy default stream.
  cudaStream_t stream() { return made(stream_); }
  cublasHandle_t cublas() { return made(cublas_); }
  cusparseHandle_t cusparse() { return made(cusparse_); }
  /// The primary context of its GPU, for the driver API. Starts the device.
  CUcontext cudaContext();
  /// Makes the stream and both handles now, so that no later call has to.
  void warmUp();
  [[nodiscard]] Lease lease();

  MathMode mathMode() const;
  /// Applies at once to the main cuBLAS handle, and to leases taken from now on.
  void setMathMode(MathMode mode);

  /// Threads per block for `launchSize`; 256 at first.
  int blockSize() const;
  void setBlockSize(int threads);
  /// At least one block, with a thread for each of n items. An Error if the grid cannot hold that many.
  LaunchSize launchSize(Index n) const { return launchSize(n, blockSize()); }
  LaunchSize launchSize(Index n, int threads) const;

  /// Current on this thread until the guard ends.
  [[nodiscard]] DeviceGuard activate() { return DeviceGuard(*this); }
  /// Current on this thread from now on.
  void makeCurrent();

  /// What is queued on the main stream from now on comes after what is on the other now. The host does not
  /// wait.
  void orderAfter(Device& other);
  /// The stream may be of any GPU; a null one is the default stream of this device's GPU.
  void orderAfter(cudaStream_t other);
  /// The reverse: what is queued on the other stream from now on comes after what is on the main stream now.
  void orderBefore(cudaStream_t other);
  /// Waits for the main stream, the streams of leases, and the default stream.
  void synchronize();

  /// How this device reaches the other's memory. Asking changes nothing.
  PeerLink peer(const Device& other) const;
  /// Opens and checks that link if it is still only possible, which starts both devices. A link that is
  /// refused or corrupts data is not an Error: it is staged.
  PeerLink openPeer(Device& other);

  /// Waits for the device, then frees all that gpuctx made on it, PerDevice objects first; it stays usable.
  /// No other thread may be using it, except through a lease. The CUDA context and your allocations stay.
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

/// One line: id, name, SMs, memory and score.
GPUCTX_API std::ostream& operator<<(std::ostream& out, const Device& device);
/// "3.2 of 79.2 GiB used, 76.0 GiB free".
GPUCTX_API std::ostream& operator<<(std::ostream& out, MemoryInfo memory);
/// "9.0".
GPUCTX_API std::ostream& operator<<(std::ostream& out, Version version);
/// A device's sizes and limits, one to a line.
GPUCTX_API std::string propertyTable(const Device& device);

}  // namespace gpuctx
