#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "device/peer_table.hpp"
#include "device/physical_gpu.hpp"
#include "thread/host_thread_pool.hpp"

namespace gpuctx::detail {

/// The GPUs that the process can see, and what they share. It is the root of the device layer: a Node owns
/// PhysicalGpus, which own Devices, and each has a reference to its owner.
struct Node {
  /// Lists the GPUs, each cut into these slices, or whole for none. Creates no CUDA context.
  Node(HostCpus& hostCpus, HostThreadPool& threads, std::span<const int> slices);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  HostCpus& cpus;
  HostThreadPool& hostThreads;
  PeerTable peers;

  std::vector<std::unique_ptr<PhysicalGpu>> gpus;  ///< by ordinal
  Devices devices;                                 ///< by id
  std::string whyEmpty;

  /// Where the host pages that gpuctx has registered for PinnedBuffers begin.
  std::mutex pinnedMutex;
  std::set<std::uintptr_t> pinnedAddresses;

  /// The device of the GPU that is current on this thread. There must be at least one GPU.
  Device& currentDevice() const;
  /// The same, but null if this thread has no CUDA context.
  Device* deviceWithCurrentContext() const;

  /// Waits for every running GPU, even after one has failed, and throws the first failure.
  void synchronize() const;
};

}  // namespace gpuctx::detail
