#pragma once

#include <algorithm>
#include <vector>

#include "space.hpp"
#include "type.hpp"

namespace gpuctx::sim::ptx {

class Warp;
struct Instruction;

/// Executes an instruction for the active lanes of a warp.
using Handler = void (*)(Warp&, const Instruction&);

/// The modifiers that handlers test. The others select a handler, or are hints with no effect.
constexpr auto testedModifiers = std::to_array<std::string_view>({
    "rz",      "rm",      "rp",       "rni",       "rzi", "rmi",  "rpi",  "ftz", "sat", "relu",    "eq",
    "ne",      "lt",      "le",       "gt",        "ge",  "lo",   "ls",   "hi",  "hs",  "equ",     "neu",
    "ltu",     "leu",     "gtu",      "geu",       "num", "nan",  "and",  "or",  "xor", "cc",      "cta",
    "cluster", "sys",     "volatile", "cg",        "cv",  "to",   "popc", "all", "any", "relaxed", "acquire",
    "release", "acq_rel", "parity",   "expect_tx", "up",  "down", "bfly", "uni", "min", "max",
});

/// The bit of a modifier in `Instruction::modifiers`. A misspelled name does not compile.
struct Modifier {
  consteval Modifier(const char* name) {
    std::size_t index = 0;
    while (testedModifiers.at(index) != name) ++index;
    bit = Word{1} << index;
  }

  Word bit;
};

struct Operand {
  /// The letters are those of `Opcode::operands`.
  enum class Kind : char {
    reg = 'r',
    constant = 'c',
    address = 'a',
    variable = 'n',
    special = 'x',
    label = 'l',
  };

  /// Every function has these two registers.
  static constexpr unsigned discardSlot = 0;
  static constexpr unsigned frameAddressSlot = 1;

  Kind kind = Kind::reg;
  bool inConstants = false;  ///< whether `slot` indexes the function's constants and not its registers
  bool negated = false;
  Space space = Space::generic;  ///< of the variable, if it names one
  unsigned slot = discardSlot;   ///< of a label, the instruction's index; of a special register, its number
  Word offset = 0;
};

/// A decoded instruction.
struct Instruction {
  bool has(Modifier modifier) const { return modifiers & modifier.bit; }

  Handler execute = nullptr;
  unsigned rank = 0;  ///< see Note [Divergence]
  std::optional<Operand> guard;
  std::vector<Operand> operands;  ///< with the elements of vectors in line
  Operand secondResult;           ///< the `p` in `d|p`
  Type type;
  Type sourceType;  ///< the last type in the opcode
  Space space = Space::generic;
  unsigned vectorSize = 1;  ///< for a call, the number of results
  Word modifiers = 0;
  std::string_view text;
  unsigned sourceFile = 0;
  unsigned sourceLine = 0;  ///< 0 unless it was compiled with line information
};

}  // namespace gpuctx::sim::ptx
