#pragma once

#include <list>

#include "block.hpp"

namespace gpuctx::sim::ptx {

/// One execution of a kernel. Its blocks run one after another, unless one yields: then the next ones start,
/// up to the number that would be resident on the GPU.
class Grid {
 public:
  static constexpr unsigned minPollsBeforeYield = 2;

  Grid(const Kernel& code, Launch configuration, Environment& gpu)
      : kernel(code), launch(std::move(configuration)), environment(gpu) {}

  /// Runs for a short while. Throws `Error` at an instruction that is not simulated.
  void step();
  bool isFinished() const { return finishedBlocks == launch.blockCount(); }
  Word startedBlocks() const { return finishedBlocks + resident_.size(); }
  /// Ends the grid without running the rest of it.
  void abandon();

  const Kernel& kernel;
  Launch launch;
  Environment& environment;
  /// Whether the last step did anything other than polling.
  bool madeProgress = false;
  /// If it did not: whether a warp is in a loop that may end without a change of memory. See Note [Polling].
  bool mayEndByItself = false;
  /// It grows while the grid only polls, because a loop that looks like polling may end by itself.
  unsigned pollsBeforeYield = minPollsBeforeYield;
  Word finishedBlocks = 0;
  Word warpInstructions = 0;
  Word threadInstructions = 0;
  Word elapsedNanoseconds = 0;
  /// Register files are reused, because allocating one can cost more than running a warp.
  std::vector<std::vector<Lanes>> spareRegisters;

 private:
  std::list<Block> resident_;
};

}  // namespace gpuctx::sim::ptx
