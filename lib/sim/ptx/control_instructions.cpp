// Branches, calls and the end of a thread.

#include "grid.hpp"
#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

/// A GPU's default stack of 1 KiB overflows long before these.
constexpr unsigned maxCallDepth = 4096;
constexpr std::size_t maxStackBytes = std::size_t{512} << 10;

/// Calls `action(value, lanes)` for each value that an operand has in the active lanes.
void forEachValue(Warp& warp, const Operand& operand, Word valueBits,
                  const std::function<void(Word, Mask)>& action) {
  const Lanes& values = warp.read(operand);
  for (Mask rest = warp.active; rest;) {
    const Word value = values[*LanesIn{rest}] & valueBits;
    Mask same = 0;
    for (const unsigned lane : LanesIn{rest}) same |= (values[lane] & valueBits) == value ? maskOf(lane) : 0;
    rest &= ~same;
    action(value, same);
  }
}

void branch(Warp& warp, const Instruction& instruction) {
  warp.jump(warp.active, instruction.operands[0].slot);
}

void branchByIndex(Warp& warp, const Instruction& instruction) {
  forEachValue(warp, instruction.operands[0], lowBits(32), [&](Word index, Mask lanes) {
    if (index + 1 >= instruction.operands.size())
      return warp.fail(lanes, Fault::trap, "branches outside a jump table");
    warp.jump(lanes, instruction.operands[index + 1].slot);
  });
}

/// Copies between a parameter or result of `callee` and the caller's variable for it.
void copyParameter(Warp& warp, Mask lanes, const Frame& callee, Function::Slot slot, const Operand& variable,
                   bool toCallee) {
  const std::size_t inCaller = callee.caller->localBegin + variable.offset;
  const std::size_t inCallee = callee.localBegin + slot.offset;
  const std::size_t bytes = std::min(slot.bytes, callee.caller->localEnd - inCaller);
  for (const unsigned lane : LanesIn{lanes})
    std::copy_n(warp.localMemory(lane, toCallee ? inCaller : inCallee), bytes,
                warp.localMemory(lane, toCallee ? inCallee : inCaller));
}

void callFunction(Warp& warp, const Instruction& instruction) {
  const auto arguments = std::span(instruction.operands).subspan(instruction.vectorSize + 1);
  forEachValue(
      warp, instruction.operands[instruction.vectorSize], lowBits(64), [&](Word address, Mask lanes) {
        const Function* callee = warp.grid.kernel.functionAt(address);
        if (!callee || callee->parameters.size() != arguments.size() ||
            callee->results.size() != instruction.vectorSize)
          return warp.fail(lanes, Fault::illegalAddress,
                           "calls a pointer that is not to a device function of this type");
        if (warp.path().frame->depth == maxCallDepth || warp.path().frame->localEnd > maxStackBytes)
          return warp.fail(lanes, Fault::illegalAddress, "overflows its stack");
        const auto frame = std::make_shared<Frame>(warp.grid, *callee, warp.path().frame, warp.path().pc);
        warp.growLocalMemory(*frame);
        for (std::size_t i = 0; i < arguments.size(); ++i)
          copyParameter(warp, lanes, *frame, callee->parameters[i], arguments[i], true);
        warp.divert({frame, 0, lanes});
      });
}

void exitThread(Warp& warp, const Instruction& /*instruction*/) { warp.exit(warp.active); }

void returnToCaller(Warp& warp, const Instruction& instruction) {
  const Frame& frame = *warp.path().frame;
  if (!frame.caller) return exitThread(warp, instruction);
  const Instruction& call = frame.caller->function.code[frame.returnPc - 1];
  for (std::size_t i = 0; i < frame.function.results.size(); ++i)
    copyParameter(warp, warp.active, frame, frame.function.results[i], call.operands[i], false);
  warp.divert({frame.caller, frame.returnPc, warp.active});
}

void trap(Warp& warp, const Instruction& /*instruction*/) {
  warp.fail(warp.active, Fault::trap, "executes a trap");
}

}  // namespace

std::span<const Opcode> controlInstructions() {
  static constexpr auto rows = std::to_array<Opcode>({
      {"bra", "l", "", "uni", branch},
      {"brx.idx", "sl", "", "uni", branchByIndex},
      {"call", "s", "", "", callFunction},
      {"ret", "", "", "uni", returnToCaller},
      {"exit", "", "", "", exitThread},
      {"trap", "", "", "", trap},
      {"brkpt", "", "", "", trap},
      {"nanosleep", "s", "u32", "", doNothing},
      // A kernel never starts before the one that it depends on has ended.
      {"griddepcontrol", "", "", "launch_dependents wait", doNothing},
  });
  return rows;
}

}  // namespace gpuctx::sim::ptx
