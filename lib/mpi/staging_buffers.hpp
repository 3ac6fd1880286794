#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/per_device.hpp>

#include <functional>
#include <span>
#include <vector>

#include "mpi/collective_call.hpp"

namespace gpuctx::detail {

/// Memory that holds the bytes `at` of a message.
struct MessageSegment {
  Device* device;  ///< null for the user's memory, which may be of any kind
  std::byte* data;
  Range at;
};
using MessageSegments = std::vector<MessageSegment>;

/// Copies what the pieces have in common, with no MPI.
void copySegments(const MessageSegments& from, const MessageSegments& to);

/// The memory that MPI is given. A message of any length passes through it in windows, so that no count nears
/// 2^31, and the GPUs fill the next window and empty the last while MPI works on one.
///
/// It is pinned memory, or for a CUDA-aware MPI device memory. Even that is not given the arrays themselves:
/// not all of them take memory from a pool, and all would have to register each new array with the network.
class StagingBuffers {
 public:
  explicit StagingBuffers(bool cudaAware);

  /// Gets the memory, and waits for the devices. Call it before the ranks agree to go on.
  void prepare(std::span<Device* const> devices);
  void waitForDevices() const;

  /// `exchange(out, in, window)` makes the MPI calls for one window: what `from` has of it is at `out`, and
  /// what `to` wants of it must be left at `in` or, if `inPlace`, at `out`. It is called for every window,
  /// also after this rank has failed, and must not allocate.
  using Exchange = std::function<void(std::byte* out, std::byte* in, Range window)>;
  void transfer(CollectiveCall& turn, Index bytes, const MessageSegments& from, const MessageSegments& to,
                bool inPlace, const Exchange& exchange);

  const bool onDevice;

 private:
  const Index windowBytes_;
  PerDevice<std::shared_ptr<void>> memories_;
  /// The first device that was ever used: a CUDA-aware MPI may keep to the first context that it sees.
  Device* home_ = nullptr;
  std::vector<std::byte> withoutGpu_;
  /// For the call in progress.
  std::vector<Device*> devices_;
  std::byte* memory_ = nullptr;
};

}  // namespace gpuctx::detail
