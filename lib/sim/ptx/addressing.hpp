#pragma once

#include <cstring>

#include "warp.hpp"

namespace gpuctx::sim::ptx {

using Pointers = std::array<std::byte*, warpLanes>;

/// The value of an address operand in each lane.
Lanes addressesOf(const Warp& warp, const Operand& address);

/// Checks an access by some lanes, and returns where their bytes are on the host. A lane whose access is
/// illegal is reported, and is no longer active afterwards.
Pointers locate(Warp& warp, Mask lanes, Space space, const Lanes& addresses, const WarpAccess& access,
                std::size_t alignment);

inline Word loadWord(const std::byte* from, std::size_t bytes) {
  const auto load = [&](auto value) -> Word {
    std::memcpy(&value, from, sizeof value);
    return value;
  };
  return bytes == 4   ? load(std::uint32_t{})
         : bytes == 2 ? load(std::uint16_t{})
         : bytes == 1 ? load(std::uint8_t{})
                      : load(Word{});
}

inline void storeWord(std::byte* to, std::size_t bytes, Word word) {
  const auto store = [&]<class T>(T /*type*/) { std::memcpy(to, &word, sizeof(T)); };
  bytes == 4   ? store(std::uint32_t{})
  : bytes == 2 ? store(std::uint16_t{})
  : bytes == 1 ? store(std::uint8_t{})
               : store(Word{});
}

}  // namespace gpuctx::sim::ptx
