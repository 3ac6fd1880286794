#pragma once

#include "launch.hpp"
#include "warp.hpp"

namespace gpuctx::sim::ptx {

/// A block that has started: its warps, its shared memory and its barriers.
class Block {
 public:
  struct Barrier {
    Word expectedThreads = 0;        ///< 0 for the whole block
    std::array<Mask, 32> arrived{};  ///< by warp
    unsigned votes = 0;
    unsigned trueVotes = 0;
  };

  Block(Grid& owner, Word number);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// Runs until the block ends or one of its warps yields. Returns whether it has ended.
  bool run();
  /// Returns whether `Warp::sampleLoopState` is true for any warp.
  bool sampleLoopStates();

  Grid& grid;
  const Dim3 index;
  const unsigned sm;
  const std::shared_ptr<GlobalMemory> globalMemory;
  std::vector<std::byte> sharedMemory;
  std::map<unsigned, Barrier> barriers;  ///< those that a thread has arrived at, by number

 private:
  bool releaseIfComplete(unsigned number, Barrier& barrier);

  std::vector<Warp> warps_;
};

}  // namespace gpuctx::sim::ptx
