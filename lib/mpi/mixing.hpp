#pragma once

#include <bit>
#include <cstdint>

namespace gpuctx::detail {

/// A hash of what `state` is a hash of, and then a word of 64 bits. It is the same on every machine.
constexpr std::uint64_t mixed(std::uint64_t state, auto word) {
  state ^= std::bit_cast<std::uint64_t>(word);
  for (int round = 0; round < 2; ++round) state = (state ^ state >> 31) * 0x9e3779b97f4a7c15;
  return state ^ state >> 29;
}

}  // namespace gpuctx::detail
