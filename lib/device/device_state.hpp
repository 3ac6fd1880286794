#pragma once

#include <mutex>
#include <optional>

#include "device/deferred_free_list.hpp"
#include "device/node.hpp"
#include "device/object_table.hpp"
#include "device/slices.hpp"
#include "device/stream_handles.hpp"
#include "thread/fifo_mutex.hpp"
#include "thread/worker.hpp"

namespace gpuctx::detail {

class BodyStreams;

/// All that a Device owns.
struct DeviceState {
  DeviceState(int id, PhysicalGpu& owner, SmGroups slice);
  static DeviceState& of(const Device& device) { return device.state_; }

  Device device;
  PhysicalGpu& gpu;
  const SmGroups groups;
  const Scores scores;
  cudaDeviceProp properties;
  std::string name;

  std::atomic<int> blockSize = 256;
  std::atomic<MathMode> mathMode = MathMode::full;
  std::atomic<bool> usable;
  /// The context in which its streams and handles were created; 0 while the device is not started.
  std::atomic<ContextId> contextId = 0;

  ObjectTable objects{device, gpu};
  DeferredFreeList deferredFrees{device};

  /// Locked by a DeviceScope. It guards the use of the main stream by gpuctx's calls, and the next two
  /// members.
  FifoMutex scopeMutex;
  std::optional<Worker> worker;
  /// The last capture that gpuctx made the main stream a branch of, and the stream that it branched from.
  struct Branch {
    CaptureId capture = 0;
    StreamRef origin = {};
  } lastBranch;

  /// Guards the next four members and the private ones. No user code runs while it is locked.
  mutable std::mutex mutex;
  std::string failure;
  std::unique_ptr<StreamHandles> main;
  std::vector<std::shared_ptr<StreamHandles>> leases;
  std::atomic<BodyStreams*> body = nullptr;  ///< those of the body that is running on it

  /// Returns the primary context. Starts the device if it is not started, or the GPU was reset.
  CUcontext enter() {
    if (!gpu.isLive(contextId.load(std::memory_order_acquire))) [[unlikely]]
      start();
    return gpu.context.load(std::memory_order_relaxed);
  }

  /// Whether the main stream exists and is valid.
  bool isReady() const { return device.stream_.load(std::memory_order_acquire) && gpu.isLive(contextId); }

  /// Creates the main stream and these handles. If there was no main stream and a step fails, nothing is
  /// kept. A device that has never worked is then marked unusable, unless it lacked memory or only one handle
  /// was requested.
  void createMain(bool cublas, bool cusparse);
  /// With `mutex` locked and the device current.
  std::unique_ptr<StreamHandles> createStreamHandles();
  /// With `mutex` locked. A lease that is in use keeps its stream until it is destroyed.
  void destroyStreamHandles();
  /// Null for a whole GPU. It exists once the device has a stream.
  CUgreenCtx greenContext() const { return green_; }

  /// Waits for the main stream and the leases. On a whole GPU, that is a wait for the legacy stream.
  void synchronizeOwnStreams() const;

 private:
  void start();
  void markFailed(const char* why);
  void publishHandles();

  bool hasWorked_ = false;  ///< whether it has ever had a main stream
  /// It is kept as long as the primary context, since the driver never frees the 4 MiB that each one takes.
  CUgreenCtx green_ = nullptr;
  ContextId greenContextId_ = 0;
};

}  // namespace gpuctx::detail
