#pragma once

#include <gpuctx/device.hpp>

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "cuda/driver.hpp"
#include "device/memory_pool.hpp"
#include "device/scores.hpp"
#include "device/staging_pool.hpp"

namespace gpuctx::detail {

struct Node;
using Devices = std::vector<Device*>;

/// One GPU: its CUDA context and memory, and its Devices, which are either its slices or one for all of it.
struct PhysicalGpu {
  /// Reads its properties, and creates no context. Its devices get ids from `firstId` on.
  PhysicalGpu(Node& owner, int cudaOrdinal, int firstId, std::span<const int> slices);
  PhysicalGpu(const PhysicalGpu&) = delete;
  PhysicalGpu& operator=(const PhysicalGpu&) = delete;
  ~PhysicalGpu();

  Node& node;
  const int ordinal;
  CUdevice handle = 0;
  cudaDeviceProp properties{};
  Ratings ratings;
  std::string uuid;
  bool exclusive = false;
  /// In exclusive mode, whether the one process is an MPS server, whose clients share the GPU.
  bool sharedByMps = false;
  /// Why it can never be used; empty if it can.
  std::string defect;

  Devices devices;
  MemoryPool memoryPool{*this};
  StagingPool stagingPool{*this};
  /// The primary context; null until `start`. It is never released, since the user's memory lives there.
  std::atomic<CUcontext> context = nullptr;

  /// cudaDeviceSynchronize would invalidate a stream capture. So gpuctx's own captures lock this exclusively,
  /// and `synchronize` locks it shared.
  std::shared_mutex captureMutex;

  /// Retains the primary context, again after a reset. `device` is the id for error messages.
  ContextId start(int device);
  /// Whether any code in the process has created its primary context.
  bool isRunning() const;

  /// 0 before `start` and after a reset.
  ContextId contextId() const {
    ContextId id = 0;
    CUcontext primary = context.load(std::memory_order_acquire);
    return primary && retryOnce(driver.ctxGetId, primary, &id) ? id : 0;
  }
  /// Whether what was created under this id is still valid.
  bool isLive(ContextId id) const { return id != 0 && contextId() == id; }

  /// The device to queue work on: this thread's if that is on this GPU, and else a started one if possible.
  Device& deviceForThisThread() const;

  /// cudaDeviceSynchronize, if it is running.
  void synchronize();
  /// Waits for the main streams that a wait for the legacy stream does not cover. Inside a body on this GPU,
  /// it waits only for the body's own. Inside a DeviceScope, it skips streams that are being captured.
  void synchronizeNonBlockingMainStreams() const;

 private:
  void readProperties();

  std::mutex mutex_;
  ContextId retainedId_ = 0;
  std::vector<std::unique_ptr<DeviceState>> states_;
};

}  // namespace gpuctx::detail
