#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/streaming.hpp>

#include "memory/memory_ref.hpp"
#include "run/chunk_queue.hpp"

// Each device cuts the chunks that it is dealt into pieces, and keeps a few of those under way: one arriving,
// one in the body and one leaving.

namespace gpuctx::detail {

struct HostArray : Streamed {
  std::size_t itemBytes;
  Location location;

  std::byte* at(Index item) const {
    return static_cast<std::byte*>(const_cast<void*>(data)) + item * itemBytes;
  }
};

/// A device's memory, cut into slots that hold a piece of every array each.
struct Slots {
  std::size_t count = 0;
  Index items = 0;          ///< the most in one
  Index leastItems = 0;     ///< of a piece that is worth making
  std::size_t upBytes = 0;  ///< about how many the device will take in
  std::size_t downBytes = 0;
  std::byte* first = nullptr;
  DeviceMemory memory;  ///< empty if they lie in memory that the device keeps

  static std::size_t bytesFor(std::span<const HostArray> arrays, Index items);
};

/// Carries out one device's part in a stream, on its own thread. `onDevice` is where the body finds its
/// pointers.
void streamOn(const Loop::Seat& seat, std::span<const HostArray> arrays, const Slots& slots,
              Index granularity, std::span<void*> onDevice);

}  // namespace gpuctx::detail
