#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/streaming.hpp>

#include "memory/memory_ref.hpp"
#include "run/chunk_queue.hpp"

// In streamThrough, each device cuts its chunks into pieces, and keeps a few of those in flight: one being
// uploaded, one in the body and one being downloaded.

namespace gpuctx::detail {

struct HostArray : Streamed {
  std::size_t itemBytes;
  MemoryRef memory;
};

/// Device memory that is divided into slots, each of which holds one piece of every array.
struct Slots {
  std::size_t count = 0;
  Index items = 0;              ///< the capacity of one slot
  Index minItems = 0;           ///< a shorter piece is not worth a copy of its own
  std::size_t uploadBytes = 0;  ///< an estimate of the device's total
  std::size_t downloadBytes = 0;
  DeviceMemory memory;

  static std::size_t bytesFor(std::span<const HostArray> arrays, Index items);
};

/// Streams one device's chunks, on that device's thread. The body finds its pointers in `onDevice`.
void runPipeline(const ChunkQueue::Consumer& consumer, std::span<const HostArray> arrays, const Slots& slots,
                 Index granularity, std::span<void*> onDevice);

}  // namespace gpuctx::detail
