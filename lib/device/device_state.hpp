#pragma once

#include <gpuctx/per_device.hpp>

#include <map>
#include <mutex>
#include <unordered_map>

#include "device/deferred_free_list.hpp"
#include "device/stream_handles.hpp"

namespace gpuctx::detail {

class BodyStreams;

/// All that a Device holds.
struct DeviceState {
  DeviceState(int id, PhysicalGpu& whole, SmGroups slice);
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

  /// The life of the context in which all below was made; 0 while the device is not started.
  std::atomic<ContextId> contextId = 0;

  /// Guards the seven members below. No user code runs under it.
  mutable std::mutex mutex;
  std::string failure;
  bool hasWorked = false;  ///< whether it has ever had a main stream
  /// It is kept for as long as the primary context, since the driver never gives back the 4 MiB that each
  /// takes.
  CUgreenCtx green = nullptr;
  ContextId greenLife = 0;
  std::unique_ptr<StreamHandles> main;
  std::vector<std::shared_ptr<StreamHandles>> leases;
  BodyStreams* body = nullptr;  ///< of the body that is running on it

  DeferredFreeList deferredFrees{device};
  /// The last capture that gpuctx made the main stream a branch of. Only `enqueue` and its like use it.
  Fork lastFork;

  struct Object {
    void* object;
    ObjectPerDevice::Destroy destroy;
    ContextId contextId;
    std::uint64_t serial;  ///< rises with each object that is made, on any device
  };
  /// No user code runs under this one either.
  std::mutex objectsMutex;
  std::unordered_map<const void*, Object> objects;
  std::map<std::uint64_t, const void*> keysBySerial;

  /// The primary context, with the device started in its present life.
  CUcontext enter() {
    if (!gpu.isLive(contextId.load(std::memory_order_acquire))) [[unlikely]]
      start();
    return gpu.context.load(std::memory_order_relaxed);
  }

  /// Whether the main stream exists and no reset has come between.
  bool isReady() const { return device.stream_.load(std::memory_order_acquire) && gpu.isLive(contextId); }

  /// Makes the main stream and these handles. If the device was not started and a step fails, nothing is
  /// kept. One that has never worked is then marked unusable, unless it lacked memory or was asked for one
  /// handle only.
  void makeMain(bool cublas, bool cusparse);
  /// With `mutex` held and the device current.
  std::unique_ptr<StreamHandles> makeChannel();
  /// Waits for the streams of leases, with the device current.
  void waitForLeases() const;
  /// With `mutex` held. Leases that are out keep their channels until they end.
  void dropChannels();

 private:
  void start();
  void markFailed(const char* why);
  void publish();
};

/// Destroys these devices' objects with this key, or all for none, in reverse order of making.
void destroyObjects(std::span<Device* const> devices, const void* key) noexcept;

}  // namespace gpuctx::detail
