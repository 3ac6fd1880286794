#include "kernel.hpp"

#include <span>

#include "decoder.hpp"

namespace gpuctx::sim::ptx {
namespace {

constexpr std::size_t dynamicSharedAlignment = 16;

/// Numbers the instructions in reverse postorder, so that the point where two paths join comes after both.
void assignRanks(std::vector<Instruction>& code) {
  auto nextRank = static_cast<unsigned>(code.size());
  std::vector<bool> visited(code.size());
  // An instruction is on the stack twice: to visit its successors, and then to get its rank.
  std::vector<std::pair<unsigned, bool>> stack{{0, false}};
  while (!stack.empty()) {
    const auto [index, successorsDone] = stack.back();
    stack.pop_back();
    if (successorsDone) code[index].rank = --nextRank;
    if (visited[index]) continue;
    visited[index] = true;
    stack.emplace_back(index, true);
    const auto firstSuccessor = std::ssize(stack);
    for (const Operand& operand : code[index].operands) {
      if (operand.kind == Operand::Kind::label) stack.emplace_back(operand.slot, false);
    }
    const bool leaves = std::ssize(stack) > firstSuccessor || code[index].text.starts_with("ret");
    if ((!leaves || code[index].guard) && index + 1 < code.size()) stack.emplace_back(index + 1, false);
    // The successor that is later in the text is visited first, and so ranks later: a loop precedes its exit.
    std::sort(stack.begin() + firstSuccessor, stack.end());
  }
}

/// Marks each instruction between a backward branch and its target.
std::vector<bool> findLoops(const std::vector<Instruction>& code) {
  std::vector<bool> isInLoop(code.size());
  std::size_t firstTarget = code.size();
  for (std::size_t index = code.size(); index-- > 0;) {
    for (const Operand& operand : code[index].operands) {
      if (operand.kind == Operand::Kind::label)
        firstTarget = std::min<std::size_t>(firstTarget, operand.slot);
    }
    isInLoop[index] = firstTarget <= index;
  }
  return isInLoop;
}

std::vector<unsigned> findLoopRegisters(const Function& function) {
  using Kind = Operand::Kind;
  std::vector<unsigned> found;
  std::vector<bool> isFound(function.registerCount);
  const auto add = [&](const Operand& operand) {
    const bool isRegister =
        !operand.inConstants && (operand.kind == Kind::reg || operand.kind == Kind::address);
    if (!isRegister || operand.slot == Operand::discardSlot || isFound[operand.slot]) return;
    isFound[operand.slot] = true;
    found.push_back(operand.slot);
  };
  const auto addOperands = [&](const Instruction& instruction) {
    if (instruction.guard) add(*instruction.guard);
    for (const Operand& operand : instruction.operands) add(operand);
  };
  const std::vector<bool> isInLoop = findLoops(function.code);
  std::vector<std::vector<const Instruction*>> writers(function.registerCount);
  for (std::size_t index = 0; index < function.code.size(); ++index) {
    if (!isInLoop[index]) continue;
    const Instruction& instruction = function.code[index];
    const std::span operands(instruction.operands);
    if (operands.empty() || operands.front().kind != Kind::reg || operands.back().kind == Kind::label) {
      addOperands(instruction);  // it has no result, so it is a branch, a store or the like
      continue;
    }
    for (const Operand& result :
         operands.first(std::min<std::size_t>(instruction.vectorSize, operands.size()))) {
      if (result.kind == Kind::reg) writers[result.slot].push_back(&instruction);
    }
    if (instruction.secondResult.kind == Kind::reg)
      writers[instruction.secondResult.slot].push_back(&instruction);
  }
  for (std::size_t next = 0; next < found.size();) {
    for (const Instruction* writer : writers[found[next++]]) addOperands(*writer);
  }
  return found;
}

}  // namespace

Kernel::Kernel(const Module& source, const Definition& definition, const AddressOf& addressOf)
    : module(source), entryAddress_(definition.address), undecoded_{&definition} {
  while (!undecoded_.empty()) {
    const Definition& next = *undecoded_.back();
    undecoded_.pop_back();
    if (functions_.contains(next.address)) continue;
    Function& function = functions_[next.address];
    function.definition = &next;
    Decoder(*this, function, addressOf).decode();
    assignRanks(function.code);
    function.loopRegisters = findLoopRegisters(function);
  }
  std::size_t alignment = dynamicSharedAlignment;
  for (const Variable& variable : module.variables) {
    if (variable.space == Space::shared && variable.bytes == 0)
      alignment = std::max(alignment, variable.alignment);
  }
  dynamicSharedOffset = alignUp(staticSharedBytes, alignment);
  for (auto& [address, function] : functions_)
    function.constants[Decoder::dynamicSharedSlot].fill(dynamicSharedOffset);
}

const Function* Kernel::functionAt(Word address) const {
  const auto found = functions_.find(address);
  return found == functions_.end() || address == entryAddress_ ? nullptr : &found->second;
}

}  // namespace gpuctx::sim::ptx
