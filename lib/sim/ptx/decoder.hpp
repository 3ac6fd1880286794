#pragma once

#include <string>

#include "kernel.hpp"

namespace gpuctx::sim::ptx {

/// Turns the body of one function into instructions, with each name resolved to a register or a constant.
class Decoder {
 public:
  /// The constant that holds the address of dynamic shared memory, which is known only after decoding.
  static constexpr unsigned dynamicSharedSlot = 0;

  Decoder(Kernel& kernel, Function& function, const Kernel::AddressOf& addressOf);
  void decode();

 private:
  /// The names that are declared within one pair of braces.
  struct Scope {
    struct Registers {
      unsigned count;  ///< 0 for a single name, and 4 for `%r<4>`
      unsigned slotsEach;
    };
    Scope* parent = nullptr;
    std::map<std::string_view, Registers> registers = {};
    std::map<std::string_view, Operand> symbols = {};
    std::map<std::string_view, std::vector<std::string_view>> branchTargets = {};
  };
  /// An instruction, which is decoded when all labels are known.
  struct Statement {
    Scope* scope;
    std::string_view text;
    unsigned sourceFile;
    unsigned sourceLine;
  };

  void declareParameters();
  void readBody();
  void declareRegisters(Lexer& lexer);
  Operand declare(const Variable& variable);

  void decodeInstruction(Instruction& instruction);
  void decodeCall(Lexer& lexer, Instruction& instruction);
  /// Appends an operand or a vector of them, and returns its letter for `findHandler`.
  char decodeOperand(Lexer& lexer, Instruction& instruction);
  Operand decodeScalar(Lexer& lexer, Type type);
  Operand decodeAddress(Lexer& lexer, Instruction& instruction);

  Operand resolve(std::string_view name);
  Operand constant(Word value);
  Operand sharedVariable(std::string_view name, std::size_t bytes, std::size_t alignment);

  Kernel& kernel_;
  Function& function_;
  const Definition& definition_;
  const Kernel::AddressOf& addressOf_;
  std::deque<Scope> scopes_{1};
  Scope* scope_ = &scopes_.front();
  std::vector<Statement> statements_;
  std::map<Word, unsigned> constantSlots_;
  std::map<std::string, Handler> handlers_;
};

}  // namespace gpuctx::sim::ptx
