#pragma once

#include "copy/copy.hpp"
#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

enum class Memory { pageable, pinned, managed, device };

struct Location {
  Memory kind = Memory::pageable;
  PhysicalGpu* gpu = nullptr;  ///< for device memory its owner; for managed memory the one that made it
  bool isOurs = false;         ///< known to be from gpuctx's pool
  /// Pinned memory that runs on past its registration, into others or into pageable memory. CUDA refuses to
  /// copy it in one piece, and a kernel may be unable to reach it all.
  bool isPiecewise = false;

  bool mayBePageable() const { return kind == Memory::pageable || isPiecewise; }
  bool isWhollyPinned() const { return kind == Memory::pinned && !isPiecewise; }
  bool onHost() const { return !gpu; }
};

/// For what gpuctx has allocated there.
Location memoryOf(const Device& device);

/// Starts no GPU. Rejects bytes that run past the end of one of CUDA's allocations; `name` is theirs.
Location locate(const void* first, std::size_t bytes, std::string_view name);

/// The same for an argument that may be neither null nor in a GPU's memory.
Location locateOnHost(const void* first, std::size_t bytes, std::string_view name);

/// How many bytes from this address on lie in the same pinned allocation or registration; 0 if it is
/// pageable.
std::size_t pinnedBytesFrom(const void* address);

/// A peer link covers what cudaMalloc made, and gpuctx opens its own pool. Other pools and mapped virtual
/// memory have their own lists of who may use them, and CUDA refuses a plain copy by any other GPU.
bool isCoveredByLink(const Device& from, const void* address, const Location& location);

/// The device that is to work on a GPU: this thread's if it is one of its slices.
Device& deviceOn(const PhysicalGpu& gpu);

/// The device whose context is current, or null.
Device* currentDevice();

}  // namespace gpuctx::detail
