#pragma once

#include <functional>

#include "instruction.hpp"
#include "module.hpp"

namespace gpuctx::sim::ptx {

/// A decoded kernel or device function.
struct Function {
  /// Where a parameter or a result is: in the launch's parameters for a kernel, and otherwise in the frame.
  struct Slot {
    std::size_t offset;
    std::size_t bytes;
  };

  const Definition* definition = nullptr;
  std::vector<Instruction> code;
  std::vector<Lanes> constants;
  unsigned registerCount = Operand::frameAddressSlot + 1;
  std::size_t frameBytes = 0;  ///< of local memory, in each thread
  std::vector<Slot> results;
  std::vector<Slot> parameters;
  /// The registers that the branches and stores in its loops depend on. See Note [Polling].
  std::vector<unsigned> loopRegisters;
};

/// A kernel and all that it may call, decoded for the variables of one GPU.
class Kernel {
 public:
  /// Gives the address of a global or constant variable.
  using AddressOf = std::function<Word(const Variable&)>;

  /// Throws `Error` for malformed PTX. An instruction that is not simulated throws only when it is executed.
  Kernel(const Module& source, const Definition& definition, const AddressOf& addressOf);

  const Function& entry() const { return functions_.at(entryAddress_); }
  /// The function that a pointer points to, or null.
  const Function* functionAt(Word address) const;

  const Module& module;
  std::size_t parameterBytes = 0;
  std::size_t staticSharedBytes = 0;
  std::size_t dynamicSharedOffset = 0;
  /// Whether it has a fence, an acquire or a release that reaches beyond a block.
  bool synchronizes = false;

 private:
  friend class Decoder;

  Word entryAddress_;
  std::map<Word, Function> functions_;  ///< by address
  std::vector<const Definition*> undecoded_;
  std::map<std::string_view, std::size_t> sharedOffsets_;
};

}  // namespace gpuctx::sim::ptx
