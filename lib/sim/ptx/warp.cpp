#include "warp.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <cstring>
#include <span>
#include <utility>

#include "error.hpp"
#include "grid.hpp"

// Note [Time in a kernel]
// Speed is not simulated, but loops that read a clock must end. Each read advances the warp's clock, so a
// delay loop is short. A read in a polling loop does not, so a timeout expires only while the whole simulator
// is idle, and not because the kernel that it waits for is slow to simulate.

namespace gpuctx::sim::ptx {
namespace {

// These were chosen, not measured.
constexpr unsigned iterationsPerTimeSlice = 1 << 16;

constexpr std::size_t maxObservations = 4096;
constexpr Word nanosecondsPerClockRead = 20'000;

constexpr std::size_t frameAlignment = 32;

using State = Warp::Path::State;

unsigned rankOf(const Warp::Path& path) { return path.frame->function.code[path.pc].rank; }

}  // namespace

Frame::Frame(Grid& owner, const Function& callee, std::shared_ptr<Frame> callerFrame, unsigned callerPc)
    : grid(owner),
      function(callee),
      caller(std::move(callerFrame)),
      returnPc(callerPc),
      depth(caller ? caller->depth + 1 : 0),
      localBegin(caller ? alignUp(caller->localEnd, frameAlignment) : 0),
      localEnd(localBegin + callee.frameBytes) {
  if (!grid.spareRegisters.empty()) {
    registers = std::move(grid.spareRegisters.back());
    grid.spareRegisters.pop_back();
  }
  if (registers.size() < callee.registerCount) registers.resize(callee.registerCount);
  registers[Operand::frameAddressSlot].fill(localBegin);
}

Frame::~Frame() { grid.spareRegisters.push_back(std::move(registers)); }

Warp::Warp(Block& owner, unsigned indexInBlock)
    : block(owner),
      grid(owner.grid),
      index(indexInBlock),
      alive(static_cast<Mask>(lowBits(grid.launch.threadsPerBlock() - Word{index} * warpLanes))) {}

bool Warp::run() {
  if (!std::exchange(started_, true)) {
    otherPaths_.push_back({std::make_shared<Frame>(grid, grid.kernel.entry(), nullptr, 0), 0, alive});
    growLocalMemory(*otherPaths_[0].frame);
  }
  for (Path& path : otherPaths_) {
    if (path.state == State::yielded) path.state = State::ready;
  }
  do {
    while (enterNextPath()) runPath();
  } while (finishCollectives());
  path_ = {};
  return std::ranges::contains(otherPaths_, State::yielded, &Path::state);
}

void Warp::enter(Path path) {
  path_ = std::move(path);
  active = path_.lanes;
  registers_ = path_.frame->registers.data();
  constants_ = path_.frame->function.constants.data();
}

bool Warp::enterNextPath() {
  const Path* next = nullptr;
  for (const Path& path : otherPaths_) {
    if (path.state != State::ready) continue;
    if (!next || std::pair(next->frame->depth, rankOf(path)) < std::pair(path.frame->depth, rankOf(*next)))
      next = &path;
  }
  if (!next) return false;
  enter(*next);
  stopRank_ = ~0U;
  std::erase_if(otherPaths_, [&](const Path& path) {
    if (path.state != State::ready || path.frame != path_.frame) return false;
    if (path.pc == path_.pc) {
      path_.lanes |= path.lanes;
    } else {
      stopRank_ = std::min(stopRank_, rankOf(path));
    }
    return path.pc == path_.pc;
  });
  return true;
}

void Warp::runPath() {
  const Instruction* code = path_.frame->function.code.data();
  const Word threads = std::popcount(path_.lanes);
  Word executed = 0;
  do {
    const Instruction& instruction = code[path_.pc++];
    active = instruction.guard ? path_.lanes & predicate(*instruction.guard) : path_.lanes;
    if (active) instruction.execute(*this, instruction);
    ++executed;
  } while (stopRank_ > 0 && code[path_.pc].rank < stopRank_);
  grid.warpInstructions += executed;
  grid.threadInstructions += executed * threads;
  if (path_.lanes) otherPaths_.push_back(std::move(path_));
}

Lanes& Warp::upperHalf(const Operand& operand) {
  if (operand.inConstants || operand.slot + 1 >= path_.frame->function.registerCount)
    throw Error("a .b128 operand is not a .b128 register");
  return registers_[operand.slot == Operand::discardSlot ? operand.slot : operand.slot + 1];
}

Mask Warp::predicate(const Operand& operand) const {
  const Lanes& values = read(operand);
  Mask lanes = 0;
  for (unsigned lane = 0; lane < warpLanes; ++lane) lanes |= static_cast<Mask>(values[lane] & 1) << lane;
  return operand.negated ? ~lanes : lanes;
}

void Warp::divert(Path next) {
  path_.lanes &= ~next.lanes;
  stopRank_ = 0;
  otherPaths_.push_back(std::move(next));
}

void Warp::jump(Mask lanes, unsigned target) {
  bool yields = false;
  if (target < path_.pc) {
    const bool polls = repeatedPolls_ >= grid.pollsBeforeYield || target + 1 == path_.pc;
    yields = polls || ++iterations_ == iterationsPerTimeSlice;
    if (yields) repeatedPolls_ = iterations_ = 0;
    if (yields && !polls) grid.madeProgress = true;
  }
  if (lanes == path_.lanes && !yields) {
    path_.pc = target;
  } else {
    divert({path_.frame, target, lanes, yields ? State::yielded : State::ready});
  }
}

void Warp::exit(Mask lanes) {
  alive &= ~lanes;
  active &= ~lanes;
  path_.lanes &= ~lanes;
  stopRank_ = 0;
  grid.madeProgress = true;
}

void Warp::fail(Mask lanes, Fault fault, const std::string& problem) {
  const Function& function = path_.frame->function;
  const Instruction& instruction = function.code[path_.pc - 1];
  std::string message =
      fmt::format("thread ({}) of block ({})",
                  fmt::join(grid.launch.threadIndex(index * warpLanes + *LanesIn{lanes}), ", "),
                  fmt::join(block.index, ", "));
  const auto& files = grid.kernel.module.sourceFiles;
  if (const auto file = files.find({function.definition->unit, instruction.sourceFile}); file != files.end())
    message += fmt::format(" at {}:{}", file->second, instruction.sourceLine);
  grid.environment.reportFault(fault, instruction, message + ' ' + problem, std::popcount(lanes));
  exit(lanes);
}

void Warp::collect(const Instruction& instruction, const Lanes& values, Handler finish) {
  const Lanes& masks = read(instruction.operands.back());
  Mask needed = 0;
  for (const unsigned lane : LanesIn{active}) {
    exchanged[lane] = values[lane];
    needed |= members_[lane] = static_cast<Mask>(masks[lane]) | maskOf(lane);
  }
  if ((needed & alive & ~active) == 0) return finish(*this, instruction);
  divert({path_.frame, path_.pc, active, State::atCollective, finish});
}

bool Warp::finishCollectives() {
  Mask waiting = 0;
  for (const Path& path : otherPaths_) waiting |= path.state == State::atCollective ? path.lanes : 0;
  Mask complete = 0;
  for (const unsigned lane : LanesIn{waiting}) {
    Mask arrived = 0;
    for (const unsigned other : LanesIn{waiting})
      arrived |= membersOf(other) == membersOf(lane) ? maskOf(other) : 0;
    if (arrived == membersOf(lane)) complete |= arrived;
  }
  for (std::size_t i = otherPaths_.size(); i-- > 0;) {
    if (const Mask lanes = otherPaths_[i].lanes & complete) resume(i, lanes);
  }
  return complete != 0;
}

void Warp::resume(std::size_t pathIndex, Mask lanes) {
  enter(otherPaths_[pathIndex]);
  active = lanes;
  if (path_.finish) path_.finish(*this, path_.frame->function.code[path_.pc - 1]);
  otherPaths_[pathIndex] = {path_.frame, path_.pc, lanes};
  path_.lanes &= ~lanes;
  if (path_.lanes) otherPaths_.push_back(path_);
}

void Warp::releaseBarrier(unsigned barrier) {
  for (std::size_t i = 0; i < otherPaths_.size(); ++i) {
    if (otherPaths_[i].state == State::atBarrier && otherPaths_[i].barrier == barrier)
      resume(i, otherPaths_[i].lanes);
  }
}

void Warp::failWaitingLanes() {
  for (const Path& path : std::exchange(otherPaths_, {})) {
    enter(path);
    fail(path.lanes, Fault::deadlock,
         path.state == State::atBarrier
             ? fmt::format("is in a deadlock: it waits at barrier {} for threads that never arrive",
                           path.barrier)
             : "is in a deadlock: a lane in the mask of its warp-wide instruction never arrives");
  }
}

void Warp::notePoll(Word observation) {
  if (observations_.contains(observation)) {
    ++repeatedPolls_;
    polledSinceClock_ = true;
    return;
  }
  if (observations_.size() == maxObservations) observations_.clear();
  observations_.insert(observation);
  noteProgress();
}

void Warp::noteMemoryChanged() {
  if (!observations_.empty()) observations_.clear();
  noteProgress();
}

void Warp::noteProgress() {
  repeatedPolls_ = 0;
  samples_ = {};
  grid.madeProgress = true;
}

bool Warp::sampleLoopState() {
  if (samples_.readsClock) return false;
  const auto hashOf = [](const auto& values) {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()});
  };
  Word sample = hashOf(local_);
  for (const Path& path : otherPaths_) {
    Word hash = Word{path.pc} << warpLanes | path.lanes;
    for (const Frame* frame = path.frame.get(); frame; frame = frame->caller.get()) {
      for (const unsigned slot : frame->function.loopRegisters)
        hash = 31 * hash + hashOf(frame->registers[slot]);
    }
    sample += hash;
  }
  if (sample == samples_.saved) {
    samples_.age = 0;
    samples_.repeat = true;
  } else if (++samples_.age == samples_.maxAge) {
    samples_ = {.saved = sample, .maxAge = 2 * samples_.maxAge};
  }
  return !samples_.repeat;
}

Word Warp::readClock() {
  samples_.readsClock = true;
  elapsedNanoseconds_ += std::exchange(polledSinceClock_, false) ? 1 : nanosecondsPerClockRead;
  grid.elapsedNanoseconds = std::max(grid.elapsedNanoseconds, elapsedNanoseconds_);
  return grid.environment.nanoseconds() + elapsedNanoseconds_;
}

void Warp::growLocalMemory(const Frame& frame) {
  if (frame.localEnd <= localBytesPerLane_) return;
  const std::size_t bytesPerLane = alignUp(std::max(frame.localEnd, 2 * localBytesPerLane_), frameAlignment);
  std::vector<std::byte> grown(bytesPerLane * warpLanes);
  std::memset(grown.data(), 0xff, grown.size());
  for (unsigned lane = 0; lane < warpLanes; ++lane)
    std::copy_n(localMemory(lane, 0), localBytesPerLane_, &grown[lane * bytesPerLane]);
  local_ = std::move(grown);
  localBytesPerLane_ = bytesPerLane;
}

}  // namespace gpuctx::sim::ptx
