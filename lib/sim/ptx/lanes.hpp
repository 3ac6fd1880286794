#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace gpuctx::sim::ptx {

constexpr unsigned warpLanes = 32;

/// The value of a register in one thread. Bits above the register's width are undefined.
using Word = std::uint64_t;
/// The values of a register in the threads of a warp.
using Lanes = std::array<Word, warpLanes>;
/// One bit for each thread of a warp.
using Mask = std::uint32_t;

constexpr Mask maskOf(unsigned lane) { return Mask{1} << lane; }
constexpr Word lowBits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

/// The lanes in a mask, as a range for a loop.
struct LanesIn {
  Mask rest;

  LanesIn begin() const { return *this; }
  static LanesIn end() { return {0}; }
  unsigned operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LanesIn&) const = default;
};

}  // namespace gpuctx::sim::ptx
