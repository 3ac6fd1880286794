#pragma once

#include <set>

#include "environment.hpp"
#include "kernel.hpp"

// Note [Divergence]
// A warp executes each instruction for all lanes of a path at once. A branch that only some lanes take splits
// the path. The path in the deepest call runs first, and among those the one at the instruction of the lowest
// rank, so paths meet again where the branches join. Paths at the same instruction are merged.
//
// Note [Polling]
// A loop that waits for another thread must let that thread run. A warp counts as polling when its volatile
// or atomic loads keep returning values that it has seen, and it changes no memory. Its path then yields at
// the next backward branch. Any other loop yields after a fixed number of iterations, so every thread makes
// progress.
//
// A loop that polls may still end by itself, as one does that counts to a limit and checks an abort flag. So
// while a grid only polls, each warp's local memory and loop registers are sampled after each step. The warp
// is waiting only if the samples repeat, or if it reads a clock, which advances while all work waits.

namespace gpuctx::sim::ptx {

class Block;
class Grid;

/// The registers and the return address of one call, for the lanes that made it together.
struct Frame {
  Frame(Grid& owner, const Function& callee, std::shared_ptr<Frame> callerFrame, unsigned callerPc);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  Grid& grid;
  const Function& function;
  std::shared_ptr<Frame> caller;
  unsigned returnPc;
  unsigned depth;
  std::size_t localBegin;
  std::size_t localEnd;
  std::vector<Lanes> registers;
};

class Warp {
 public:
  /// Lanes that are at the same instruction of the same call.
  struct Path {
    enum class State { ready, yielded, atCollective, atBarrier };

    std::shared_ptr<Frame> frame;
    unsigned pc = 0;  ///< the next instruction
    Mask lanes = 0;
    State state = State::ready;
    Handler finish = nullptr;  ///< completes the instruction that it waits at
    unsigned barrier = 0;
  };

  Warp(Block& owner, unsigned indexInBlock);

  /// Runs until each lane has exited, yielded or reached a barrier. Returns whether one has yielded.
  bool run();
  /// A warp that keeps pace with a polling one through barriers never uses up its time slice.
  void beginTimeSlice() { iterations_ = 0; }
  /// Returns whether its loop may end by itself. See Note [Polling].
  bool sampleLoopState();
  /// Lets the lanes that wait at a barrier continue.
  void releaseBarrier(unsigned barrier);
  /// Ends the lanes that wait at a barrier or a collective instruction, which can never complete.
  void failWaitingLanes();

  // The rest is for the handlers of instructions.

  const Lanes& read(const Operand& operand) const {
    return operand.inConstants ? constants_[operand.slot] : registers_[operand.slot];
  }
  Lanes& write(const Operand& operand) { return registers_[operand.slot]; }
  /// The upper 64 bits of a .b128 register.
  Lanes& upperHalf(const Operand& operand);
  /// The lanes in which a predicate is true.
  Mask predicate(const Operand& operand) const;

  const Path& path() const { return path_; }
  /// Takes the lanes of `next` out of the running path, and continues them as `next` says.
  void divert(Path next);
  void jump(Mask lanes, unsigned target);
  void exit(Mask lanes);
  /// Reports an error and ends these lanes.
  void fail(Mask lanes, Fault fault, const std::string& problem);
  /// Runs `finish` when all lanes in each active lane's mask have arrived, with their values in `exchanged`.
  void collect(const Instruction& instruction, const Lanes& values, Handler finish);
  /// The lanes that take part in a lane's collective instruction.
  Mask membersOf(unsigned lane) const { return members_[lane] & alive; }

  /// See Note [Polling]. `observation` is a hash of what was read, and where.
  void notePoll(Word observation);
  bool seemsToPoll() const { return repeatedPolls_ > 0; }
  void noteMemoryChanged();
  Word readClock();

  /// Makes room for a new frame in the local memory of each lane.
  void growLocalMemory(const Frame& frame);
  std::byte* localMemory(unsigned lane, std::size_t offset) {
    return local_.data() + lane * localBytesPerLane_ + offset;
  }

  Block& block;
  Grid& grid;
  const unsigned index;
  Mask alive;
  Mask active = 0;  ///< the lanes that execute the current instruction
  Mask carry = 0;
  Lanes exchanged{};

 private:
  /// Brent's cycle detection: each sample is compared with one that is replaced at doubling intervals.
  struct LoopSamples {
    Word saved = 0;
    Word age = 0;
    Word maxAge = 1;
    bool repeat = false;
    bool readsClock = false;
  };

  void noteProgress();
  void enter(Path path);
  bool enterNextPath();
  void runPath();
  bool finishCollectives();
  void resume(std::size_t pathIndex, Mask lanes);

  Path path_;
  std::vector<Path> otherPaths_;
  Lanes* registers_ = nullptr;
  const Lanes* constants_ = nullptr;
  unsigned stopRank_ = 0;  ///< the running path stops at an instruction of this rank or more
  bool started_ = false;
  std::array<Mask, warpLanes> members_{};
  std::vector<std::byte> local_;
  std::size_t localBytesPerLane_ = 0;

  std::set<Word> observations_;
  LoopSamples samples_;
  unsigned repeatedPolls_ = 0;
  unsigned iterations_ = 0;
  bool polledSinceClock_ = false;
  Word elapsedNanoseconds_ = 0;
};

}  // namespace gpuctx::sim::ptx
