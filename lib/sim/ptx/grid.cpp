#include "grid.hpp"

#include <cfenv>

#include "core/floating_point_scope.hpp"

namespace gpuctx::sim::ptx {
namespace {

// These were chosen, not measured: about 10 ms of work, and 1 ms of polling.
constexpr Word warpInstructionsPerStep = 1 << 17;
constexpr Word warpInstructionsPerPoll = 1 << 14;

}  // namespace

void Grid::step() {
  const detail::FloatingPointScope restoreAtEnd;
  std::fesetenv(FE_DFL_ENV);  // the program may flush subnormal numbers, or round in another way
  madeProgress = false;
  const Word start = warpInstructions;
  finishedBlocks += resident_.remove_if([](Block& block) { return block.run(); });
  const Word limit = warpInstructions + warpInstructionsPerStep;
  while (startedBlocks() < launch.blockCount() && resident_.size() < launch.maxResidentBlocks &&
         warpInstructions < limit) {
    madeProgress = true;
    if (!resident_.emplace_back(*this, startedBlocks()).run()) continue;
    resident_.pop_back();
    ++finishedBlocks;
  }
  if (madeProgress) {
    pollsBeforeYield = minPollsBeforeYield;
    return;
  }
  if (warpInstructions - start < warpInstructionsPerPoll && pollsBeforeYield < warpInstructionsPerPoll)
    pollsBeforeYield *= 2;
  mayEndByItself = false;
  for (Block& block : resident_) mayEndByItself |= block.sampleLoopStates();
}

void Grid::abandon() {
  resident_.clear();
  finishedBlocks = launch.blockCount();
}

}  // namespace gpuctx::sim::ptx
