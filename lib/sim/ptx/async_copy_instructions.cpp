// Asynchronous copies into shared memory, and the mbarrier objects that wait for them. A copy completes at
// once.

#include "addressing.hpp"
#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

/// The 64 bits of an mbarrier, whose layout PTX leaves to the implementation.
struct MemoryBarrier {
  std::int64_t expected : 21;
  std::int64_t pending : 21;
  std::int64_t pendingBytes : 21;
  Word phase : 1;
};

/// Calls `change(barrier, lane)` for each active lane, and starts the next phase of a barrier that is
/// complete.
void changeBarriers(Warp& warp, Space space, const Operand& address,
                    const std::function<void(MemoryBarrier&, unsigned)>& change) {
  const Pointers locations = locate(warp, warp.active, space, addressesOf(warp, address), {8, true, true}, 8);
  for (const unsigned lane : LanesIn{warp.active}) {
    const Word old = loadWord(locations[lane], 8);
    auto barrier = std::bit_cast<MemoryBarrier>(old);
    change(barrier, lane);
    if (barrier.pending == 0 && barrier.pendingBytes == 0)
      barrier = {barrier.expected, barrier.expected, 0, !barrier.phase};
    storeWord(locations[lane], 8, std::bit_cast<Word>(barrier));
    if (std::bit_cast<Word>(barrier) != old) warp.noteMemoryChanged();
  }
}

std::int64_t lastOperand(const Warp& warp, const Instruction& instruction, unsigned lane) {
  return static_cast<std::uint32_t>(warp.read(instruction.operands.back())[lane]);
}

void initializeBarrier(Warp& warp, const Instruction& instruction) {
  changeBarriers(
      warp, instruction.space, instruction.operands[0], [&](MemoryBarrier& barrier, unsigned lane) {
        barrier = {lastOperand(warp, instruction, lane), lastOperand(warp, instruction, lane), 0, 0};
      });
}

void expectBytes(Warp& warp, const Instruction& instruction) {
  changeBarriers(warp, instruction.space, instruction.operands[0],
                 [&](MemoryBarrier& barrier, unsigned lane) {
                   barrier.pendingBytes += lastOperand(warp, instruction, lane);
                 });
}

void arriveAtMemoryBarrier(Warp& warp, const Instruction& instruction) {
  changeBarriers(warp, instruction.space, instruction.operands[1],
                 [&](MemoryBarrier& barrier, unsigned lane) {
                   const std::int64_t count =
                       instruction.operands.size() == 3 ? lastOperand(warp, instruction, lane) : 1;
                   if (instruction.has("expect_tx")) barrier.pendingBytes += count;
                   barrier.pending -= instruction.has("expect_tx") ? 1 : count;
                   warp.write(instruction.operands[0])[lane] = barrier.phase;
                 });
}

void arriveAfterCopies(Warp& warp, const Instruction& instruction) {
  changeBarriers(warp, instruction.space, instruction.operands[0],
                 [](MemoryBarrier& barrier, unsigned) { --barrier.pending; });
}

/// The state that `arrive` returns is the parity of the phase, so both forms of the wait are the same.
void testPhase(Warp& warp, const Instruction& instruction) {
  changeBarriers(warp, instruction.space, instruction.operands[1],
                 [&](MemoryBarrier& barrier, unsigned lane) {
                   warp.write(instruction.operands[0])[lane] =
                       barrier.phase != (warp.read(instruction.operands[2])[lane] & 1);
                 });
  warp.notePoll(warp.path().pc);
}

/// Copies between shared and global memory. Fills with zeros beyond the bytes that `sourceBytes` says to
/// read.
void copyBytes(Warp& warp, const Instruction& instruction, const Operand& sourceBytes) {
  const Lanes targets = addressesOf(warp, instruction.operands[0]);
  const Lanes sources = addressesOf(warp, instruction.operands[1]);
  const Space sourceSpace = instruction.space == Space::shared ? Space::global : Space::shared;
  for (const unsigned lane : LanesIn{warp.active}) {
    const std::size_t bytes = warp.read(instruction.operands[2])[lane] & lowBits(32);
    const std::size_t read = std::min(bytes, warp.read(sourceBytes)[lane] & lowBits(32));
    const std::size_t alignment = std::min<std::size_t>(std::bit_ceil(bytes), 16);
    const std::byte* from =
        read > 0 ? locate(warp, maskOf(lane), sourceSpace, sources, {read, true, false}, alignment)[lane]
                 : nullptr;
    std::byte* to = locate(warp, warp.active & maskOf(lane), instruction.space, targets, {bytes, false, true},
                           alignment)[lane];
    if (warp.active & maskOf(lane)) std::fill_n(std::copy_n(from, read, to), bytes - read, std::byte{0});
  }
  warp.noteMemoryChanged();
}

void copyAsync(Warp& warp, const Instruction& instruction) {
  copyBytes(warp, instruction, instruction.operands.back());
}

void copyAndSignal(Warp& warp, const Instruction& instruction) {
  copyBytes(warp, instruction, instruction.operands[2]);
  changeBarriers(warp, Space::shared, instruction.operands[3], [&](MemoryBarrier& barrier, unsigned lane) {
    barrier.pendingBytes -= static_cast<std::uint32_t>(warp.read(instruction.operands[2])[lane]);
  });
}

}  // namespace

std::span<const Opcode> asyncCopyInstructions() {
  constexpr std::string_view barrier = "$shared $order";
  constexpr std::string_view wait = "$shared $order parity";
  static constexpr auto rows = std::to_array<Opcode>({
      {"cp.async.global", "aas", "", "$shared $cache bulk bulk_group", copyAsync},
      {"cp.async.global", "aass", "", "$shared $cache", copyAsync},
      {"cp.async.bulk.global.mbarrier::complete_tx::bytes", "aasa", "", "$shared", copyAndSignal},
      {"cp.async.commit_group", "", "", "bulk", doNothing},
      {"cp.async.wait_group", "s", "", "bulk read", doNothing},
      {"cp.async.wait_all", "", "", "", doNothing},
      {"cp.async.mbarrier.arrive", "a", "b64", "$shared", doNothing},
      {"cp.async.mbarrier.arrive.noinc", "a", "b64", "$shared", arriveAfterCopies},
      {"mbarrier.init", "as", "b64", barrier, initializeBarrier},
      {"mbarrier.inval", "a", "b64", barrier, doNothing},
      {"mbarrier.expect_tx", "as", "b64", barrier, expectBytes},
      {"mbarrier.arrive", "ra", "b64", barrier, arriveAtMemoryBarrier},
      {"mbarrier.arrive", "ras", "b64", "$shared $order expect_tx noComplete", arriveAtMemoryBarrier},
      {"mbarrier.test_wait", "ras", "b64", wait, testPhase},
      {"mbarrier.try_wait", "ras", "b64", wait, testPhase},
      {"mbarrier.try_wait", "rass", "b64", wait, testPhase},
  });
  return rows;
}

}  // namespace gpuctx::sim::ptx
