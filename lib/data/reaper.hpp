#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "device/gpu.hpp"
#include "device/stream.hpp"

// Note [The end of a buffer]
// A buffer is freed on its device's main stream, so that the next one can reuse it at once. But a lease, a
// slice or a peer may still be reading it, and making the main stream wait for those would tie a fast device
// to a slow one. So if any of them is busy, it is freed on a side stream that waits for them all.

namespace gpuctx::detail {

/// Frees a device's pool memory once nothing can be using it. Its own end gives back what the pool keeps.
class Reaper {
 public:
  explicit Reaper(Device& device) : device_(device), stream_(device) {}
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  ~Reaper();
  static Reaper& of(Device& device);

  struct Ending {
    void* memory;
    std::size_t bytes;
    bool isPrivate = false;  ///< no other device has seen it
    bool inGraph = false;    ///< it was made during a capture
  };
  /// With the device current and its main stream made.
  void free(const Ending& ending);
  /// Call before an allocation on a queue that is not being captured. Once more than `mostBytes` wait on the
  /// side stream, the queue follows that: else a host that runs ahead would take fresh memory for each
  /// buffer.
  void catchUp(Queue queue, std::size_t mostBytes);

  /// Keeps a GPU's buffers from being freed under what is on a queue now, which may be any stream of the
  /// user's.
  static void protect(const Gpu& gpu, Queue queue);

 private:
  bool followReaders(bool isPrivate);
  void freeParked();

  Device& device_;
  const SideStream stream_;
  std::atomic<std::size_t> waitingBytes_ = 0;
  std::atomic<bool> followsUserStreams_ = false;
  /// What ended while the main stream was being captured, and so could be neither used nor followed.
  std::vector<Ending> parked_;
  std::mutex mutex_;
};

/// With its context current: waits for all that can reach the memory, and gives it back to the system.
void freeNow(Gpu& gpu, void* memory);
}  // namespace gpuctx::detail
