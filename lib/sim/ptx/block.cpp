#include "block.hpp"

#include "grid.hpp"

namespace gpuctx::sim::ptx {

Block::Block(Grid& owner, Word number)
    : grid(owner),
      index(grid.launch.blockIndex(number)),
      sm(grid.launch.firstSm + static_cast<unsigned>(number % grid.launch.smCount)),
      globalMemory(grid.environment.memoryForBlock()),
      sharedMemory(grid.launch.dynamicSharedBytes > 0
                       ? grid.kernel.dynamicSharedOffset + grid.launch.dynamicSharedBytes
                       : grid.kernel.staticSharedBytes,
                   std::byte{0xff}) {
  const Word count = alignUp(grid.launch.threadsPerBlock(), warpLanes) / warpLanes;
  warps_.reserve(count);
  for (unsigned i = 0; i < count; ++i) warps_.emplace_back(*this, i);
}

bool Block::run() {
  for (Warp& warp : warps_) warp.beginTimeSlice();
  for (;;) {
    bool yielded = false;
    for (Warp& warp : warps_) yielded |= warp.alive && warp.run();
    if (std::ranges::none_of(warps_, &Warp::alive)) return true;
    bool released = false;
    for (auto& [number, barrier] : barriers) released |= releaseIfComplete(number, barrier);
    if (yielded) return false;
    if (released) continue;
    for (Warp& warp : warps_) warp.failWaitingLanes();
  }
}

bool Block::sampleLoopStates() {
  bool mayEnd = false;
  for (Warp& warp : warps_) mayEnd |= warp.alive && warp.sampleLoopState();
  return mayEnd;
}

/// A barrier counts whole warps. Threads that have exited are not waited for.
bool Block::releaseIfComplete(unsigned number, Barrier& barrier) {
  Mask complete = 0;
  Word threads = 0;
  for (const Warp& warp : warps_) {
    const Mask arrived = barrier.arrived[warp.index];
    if (arrived && (warp.alive & ~arrived) == 0) {
      complete |= maskOf(warp.index);
      threads += warpLanes;
      if (threads == barrier.expectedThreads) break;
    } else if (warp.alive && barrier.expectedThreads == 0) {
      return false;
    }
  }
  const bool allHaveArrived = std::ranges::all_of(
      warps_, [&](const Warp& warp) { return !warp.alive || complete & maskOf(warp.index); });
  if (!complete || (threads < barrier.expectedThreads && !allHaveArrived)) return false;
  for (const unsigned warp : LanesIn{complete}) {
    warps_[warp].releaseBarrier(number);
    barrier.arrived[warp] = 0;
  }
  barrier.votes = barrier.trueVotes = 0;
  return true;
}

}  // namespace gpuctx::sim::ptx
