#include "kernel.hpp"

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
