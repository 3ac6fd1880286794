#pragma once

#include <vector>

#include "lanes.hpp"

namespace gpuctx::sim::ptx {

using Dim3 = std::array<unsigned, 3>;

/// The configuration and the arguments of a launch.
struct Launch {
  Dim3 gridSize{1, 1, 1};
  Dim3 blockSize{1, 1, 1};
  std::size_t dynamicSharedBytes = 0;
  std::vector<std::byte> parameters = {};
  unsigned firstSm = 0;
  unsigned smCount = 1;
  std::size_t maxResidentBlocks = 1;
  Word cooperativeWorkspace = 0;  ///< the address of the grid barrier of a cooperative launch

  Word blockCount() const { return volume(gridSize); }
  Word threadsPerBlock() const { return volume(blockSize); }
  Dim3 blockIndex(Word number) const { return indexIn(gridSize, number); }
  Dim3 threadIndex(unsigned number) const { return indexIn(blockSize, number); }

 private:
  static Word volume(Dim3 size) { return Word{size[0]} * size[1] * size[2]; }
  static Dim3 indexIn(Dim3 size, Word number) {
    if (number < size[0]) return {static_cast<unsigned>(number), 0, 0};
    const auto row = static_cast<unsigned>(number / size[0]);
    return {static_cast<unsigned>(number % size[0]), row % size[1], row / size[1]};
  }
};

}  // namespace gpuctx::sim::ptx
