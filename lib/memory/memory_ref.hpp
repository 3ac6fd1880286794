#pragma once

#include <string_view>

#include "device/node.hpp"

namespace gpuctx::detail {

enum class MemoryKind { pageable, pinned, managed, device };

/// An address and the kind of memory that it is in. It is one side of a Copy.
struct MemoryRef {
  /// Memory that gpuctx has allocated on a device.
  static MemoryRef ownedBy(Device& device, const void* address, std::size_t rowPitch = 0);
  static MemoryRef pinned(const void* address) { return MemoryRef{.kind = MemoryKind::pinned}.at(address); }

  /// Asks CUDA, and starts no GPU. Throws for a null pointer, and for bytes that run past the end of one of
  /// CUDA's allocations. `name` is for the message.
  static MemoryRef locate(Node& node, const void* address, std::size_t bytes, std::string_view name);
  /// The same, but it also throws for device memory.
  static MemoryRef locateOnHost(Node& node, const void* address, std::size_t bytes, std::string_view name);

  /// Another address in the same memory.
  MemoryRef at(const void* address, std::size_t rowPitch = 0) const;
  MemoryRef operator+(std::size_t offset) const { return at(data + offset, pitch); }

  bool mayBePageable() const { return kind == MemoryKind::pageable || isPiecewise; }
  bool isWhollyPinned() const { return kind == MemoryKind::pinned && !isPiecewise; }
  /// How many bytes from here on are in the same pinned allocation or registration; 0 if it is pageable.
  std::size_t pinnedBytes() const;
  /// Whether a peer link gives a device access. It does to memory from cudaMalloc and from gpuctx's pool.
  /// Other pools and mapped virtual memory have access lists of their own, and CUDA refuses a copy by any
  /// other GPU.
  bool isAccessibleToPeer(const Device& peer) const;

  std::byte* data = nullptr;
  std::size_t pitch = 0;  ///< the bytes from one row to the next; 0 for rows without gaps
  MemoryKind kind = MemoryKind::pageable;
  /// Pinned memory that continues past its registration, into other ones or into pageable memory. CUDA
  /// refuses to copy it in one call, and a kernel may be unable to reach all of it.
  bool isPiecewise = false;
  PhysicalGpu* gpu = nullptr;  ///< the owner of device memory, or the creator of managed memory
  Device* device = nullptr;    ///< only for memory that is known to be gpuctx's
};

}  // namespace gpuctx::detail
