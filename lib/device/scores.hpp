#pragma once

#include <gpuctx/device.hpp>

#include <array>

namespace gpuctx::detail {

/// What a GPU reports of itself. Any of it may be 0.
struct Ratings {
  Version capability;
  int sms = 0;
  int clockKHz = 0;
  int memoryClockKHz = 0;
  int busBits = 0;
  int fp64Ratio = 0;
};

/// Rejects a value that is none of the scores.
std::size_t indexOf(Score kind);

/// Both arrays are indexed by `indexOf`.
struct Scores {
  int coresPerSM;
  std::array<double, 3> peak;
  std::array<bool, 3> estimated;
};

/// The scores of `sms` of a GPU's SMs.
Scores scoresOf(const Ratings& gpu, int sms);

}  // namespace gpuctx::detail
