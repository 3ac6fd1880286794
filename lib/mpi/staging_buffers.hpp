#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/per_device.hpp>

#include <functional>
#include <span>
#include <vector>

#include "mpi/collective_call.hpp"
#include "mpi/message_segment.hpp"

namespace gpuctx::detail {

/// Copies the bytes of a message that both lists hold, without MPI.
void copySegments(const MessageSegments& from, const MessageSegments& to);

/// The buffers that are passed to MPI. A message of any length goes through them one window at a time, so no
/// count approaches 2^31. While MPI works on one window, the GPUs write the next and read the previous one.
///
/// They are in pinned memory, or in device memory for a CUDA-aware MPI. Even then MPI does not get the arrays
/// themselves: some implementations reject memory from a pool, and all would have to register each new array
/// with the network.
class StagingBuffers {
 public:
  explicit StagingBuffers(bool cudaAware);

  /// Allocates the buffers and waits for the devices. Call it before `CollectiveCall::agree`.
  void prepare(std::span<Device* const> devices);
  void waitForDevices() const;

  /// `exchange(out, in, window)` runs the MPI calls for one window. It finds the data of `from` at `out`, and
  /// must leave the data for `to` at `in`, or at `out` if `inPlace`. It is called for every window, even
  /// after this rank has failed, and must not allocate.
  using Exchange = std::function<void(std::byte* out, std::byte* in, Range window)>;
  void transfer(CollectiveCall& call, Index bytes, const MessageSegments& from, const MessageSegments& to,
                bool inPlace, const Exchange& exchange);

  const bool onDevice;

 private:
  const Index windowBytes_;
  PerDevice<std::shared_ptr<void>> buffers_;
  /// The first device that was used. It never changes, because a CUDA-aware MPI may bind to its context.
  Device* owner_ = nullptr;
  std::vector<std::byte> withoutGpu_;
  /// These belong to the current call.
  std::vector<Device*> devices_;
  std::byte* memory_ = nullptr;
};

}  // namespace gpuctx::detail
