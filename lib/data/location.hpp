#pragma once

#include "data/block.hpp"
#include "device/gpu.hpp"

namespace gpuctx::detail {

enum class Memory { pageable, pinned, managed, device };

struct Location {
  Memory kind = Memory::pageable;
  Gpu* gpu = nullptr;  ///< for device memory its owner; for managed memory the one that made it

  bool onHost() const { return !gpu; }
};

/// Starts no GPU. Rejects bytes that run past the end of one of CUDA's allocations; `name` is theirs.
Location locate(const void* first, std::size_t bytes, std::string_view name);

/// The device that is to work on a GPU: this thread's if it is one of its slices.
Device& deviceOn(const Gpu& gpu);

/// The device whose context is current, or null.
Device* currentDevice();

}  // namespace gpuctx::detail
