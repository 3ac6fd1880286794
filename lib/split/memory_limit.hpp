#pragma once

#include <gpuctx/divide.hpp>

namespace gpuctx::detail {

/// The bytes that a memory pool is sure to be able to allocate if `freeBytes` are free.
std::size_t allocatableBytes(std::size_t freeBytes);

/// The memory that would hold a share's items.
struct MemoryOfShare {
  Index gpu = 0;  ///< shares with the same number use the same memory
  std::size_t freeBytes = 0;
};

/// The capacities, lowered so that the shares fit their memories at `options.bytesPerItem`. If the shares on
/// one GPU report different free bytes, the minimum is used. Shares of weight 0 are ignored.
std::vector<Index> limitByMemory(Index n, const SplitOptions& options, std::span<const double> weights,
                                 std::span<const Index> capacities, std::span<const MemoryOfShare> memories);

}  // namespace gpuctx::detail
