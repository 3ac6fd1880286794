// Instructions that the lanes of a warp or the threads of a block execute together.

#include "block.hpp"
#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

/// The handler that gives each lane's second operand to the others, and then runs `finish`.
template <Handler finish>
void collective(Warp& warp, const Instruction& instruction) {
  warp.collect(instruction, warp.read(instruction.operands[instruction.operands.size() > 1]), finish);
}

/// Sets both results in each active lane to the pair `compute(lane)`.
template <class Compute>
void setResults(Warp& warp, const Instruction& instruction, Compute compute) {
  for (const unsigned lane : LanesIn{warp.active}) {
    const auto [first, second] = compute(lane);
    warp.write(instruction.operands[0])[lane] = first;
    warp.write(instruction.secondResult)[lane] = second;
  }
}

void shuffle(Warp& warp, const Instruction& instruction) {
  setResults(warp, instruction, [&](unsigned self) {
    const auto lane = static_cast<int>(self);
    const auto b = static_cast<int>(warp.read(instruction.operands[2])[self] & 31);
    const auto c = static_cast<int>(warp.read(instruction.operands[3])[self] & 0x1f1f);
    const int segment = c >> 8;
    const int limit = (lane & segment) | (c & 31 & ~segment);
    const int source = instruction.has("up")     ? lane - b
                       : instruction.has("down") ? lane + b
                       : instruction.has("bfly") ? lane ^ b
                                                 : (lane & segment) | (b & ~segment);
    const bool inRange = instruction.has("up") ? source >= limit : source <= limit;
    const int chosen = inRange ? source : lane;
    // The value from a lane that does not take part is undefined. All bits are set, as in new memory.
    return std::pair(warp.membersOf(self) & maskOf(chosen) ? warp.exchanged[chosen] : ~Word{0}, inRange);
  });
}

void vote(Warp& warp, const Instruction& instruction) {
  Mask ballot = 0;
  for (const unsigned lane : LanesIn{warp.alive})
    ballot |= ((warp.exchanged[lane] & 1) != instruction.operands[1].negated ? 1U : 0U) << lane;
  setResults(warp, instruction, [&](unsigned lane) {
    const Mask yes = ballot & warp.membersOf(lane);
    const bool all = yes == warp.membersOf(lane);
    return std::pair<Word, bool>(instruction.has("all")   ? all
                                 : instruction.has("any") ? yes != 0
                                 : instruction.has("uni") ? all || yes == 0
                                                          : yes,
                                 false);
  });
}

void matchValues(Warp& warp, const Instruction& instruction) {
  setResults(warp, instruction, [&](unsigned lane) {
    Mask same = 0;
    for (const unsigned other : LanesIn{warp.membersOf(lane)}) {
      if (instruction.type.truncate(warp.exchanged[other] ^ warp.exchanged[lane]) == 0) same |= maskOf(other);
    }
    const bool all = same == warp.membersOf(lane);
    return std::pair(all || instruction.has("any") ? same : 0, all);
  });
}

void reduceLanes(Warp& warp, const Instruction& instruction) {
  setResults(warp, instruction, [&](unsigned lane) {
    Word a = warp.exchanged[lane];
    for (const unsigned other : LanesIn{warp.membersOf(lane) & ~maskOf(lane)}) {
      const Word b = warp.exchanged[other];
      a = instruction.has("and")   ? a & b
          : instruction.has("or")  ? a | b
          : instruction.has("xor") ? a ^ b
          : instruction.has("min") ? (instruction.type.less(a, b) ? a : b)
          : instruction.has("max") ? (instruction.type.less(a, b) ? b : a)
                                   : a + b;
    }
    return std::pair(a, false);
  });
}

void electLeader(Warp& warp, const Instruction& instruction) {
  setResults(warp, instruction, [&](unsigned lane) {
    const unsigned leader = *LanesIn{warp.membersOf(lane)};
    return std::pair(leader, lane == leader);
  });
}

void readActiveMask(Warp& warp, const Instruction& instruction) {
  setResults(warp, instruction, [&](unsigned) { return std::pair(warp.active, false); });
}

/// Records the active lanes' arrival. `operands` are the barrier's number and, optionally, its thread count.
unsigned arriveAtBarrier(Warp& warp, std::span<const Operand> operands) {
  const unsigned lane = *LanesIn{warp.active};
  const auto number = static_cast<unsigned>(warp.read(operands[0])[lane] & 15);
  Block::Barrier& barrier = warp.block.barriers[number];
  barrier.expectedThreads = operands.size() > 1 ? warp.read(operands[1])[lane] & lowBits(32) : 0;
  barrier.arrived[warp.index] |= warp.active;
  return number;
}

void waitAtBarrier(Warp& warp, unsigned number, Handler finish) {
  warp.divert({warp.path().frame, warp.path().pc, warp.active, Warp::Path::State::atBarrier, finish, number});
}

void synchronizeBlock(Warp& warp, const Instruction& instruction) {
  waitAtBarrier(warp, arriveAtBarrier(warp, instruction.operands), nullptr);
}

/// It yields, so that the block looks at the barrier before these lanes can arrive again.
void arriveAndContinue(Warp& warp, const Instruction& instruction) {
  arriveAtBarrier(warp, instruction.operands);
  warp.divert({warp.path().frame, warp.path().pc, warp.active, Warp::Path::State::yielded});
}

void finishBlockVote(Warp& warp, const Instruction& instruction) {
  const Block::Barrier& barrier = warp.block.barriers[warp.path().barrier];
  const unsigned result = instruction.has("popc")  ? barrier.trueVotes
                          : instruction.has("and") ? barrier.trueVotes == barrier.votes
                                                   : barrier.trueVotes > 0;
  setResults(warp, instruction, [&](unsigned) { return std::pair(result, false); });
}

void voteInBlock(Warp& warp, const Instruction& instruction) {
  const unsigned number =
      arriveAtBarrier(warp, std::span(instruction.operands).subspan(1, instruction.operands.size() - 2));
  Block::Barrier& barrier = warp.block.barriers[number];
  barrier.votes += std::popcount(warp.active);
  barrier.trueVotes += std::popcount(warp.active & warp.predicate(instruction.operands.back()));
  waitAtBarrier(warp, number, finishBlockVote);
}

}  // namespace

std::span<const Opcode> collectiveInstructions() {
  constexpr std::string_view blockVote = "cta aligned popc and or";
  static constexpr auto rows = std::to_array<Opcode>({
      {"shfl.sync", "rssss", "b32", "up down bfly idx", collective<shuffle>},
      {"vote.sync", "rss", "pred b32", "all any uni ballot", collective<vote>},
      {"match.sync", "rss", "b32 b64", "all any", collective<matchValues>},
      {"redux.sync", "rss", "b32 s32 u32", "add min max and or xor", collective<reduceLanes>},
      {"elect.sync", "rs", "", "", collective<electLeader>},
      {"bar.warp.sync", "s", "", "", collective<doNothing>},
      {"activemask", "r", "b32", "", readActiveMask},
      {"bar.sync", "s", "", "cta", synchronizeBlock},
      {"bar.sync", "ss", "", "cta", synchronizeBlock},
      {"bar.arrive", "ss", "", "cta", arriveAndContinue},
      {"bar.red", "rss", "u32 pred", blockVote, voteInBlock},
      {"bar.red", "rsss", "u32 pred", blockVote, voteInBlock},
      {"barrier.sync", "s", "", "cta aligned", synchronizeBlock},
      {"barrier.sync", "ss", "", "cta aligned", synchronizeBlock},
      {"barrier.arrive", "ss", "", "cta aligned", arriveAndContinue},
      {"barrier.red", "rss", "u32 pred", blockVote, voteInBlock},
      {"barrier.red", "rsss", "u32 pred", blockVote, voteInBlock},
  });
  return rows;
}

}  // namespace gpuctx::sim::ptx
