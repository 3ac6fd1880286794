#pragma once

#include <span>

#include "instruction.hpp"

namespace gpuctx::sim::ptx {

/// A row of the instruction table. An instruction that matches no row is not simulated.
struct Opcode {
  /// The name, with the modifiers that must be present.
  std::string_view name;
  /// A letter for each operand: `r` register, `s` register or constant, `a` address, `n` name of a variable,
  /// `x` special register, `l` label, `R` vector of registers and `S` vector of registers or constants.
  std::string_view operands;
  /// The types that it accepts, separated by spaces; empty if it takes none.
  std::string_view types;
  /// The modifiers that may be present. `$name` stands for a group of them, as defined in opcode.cpp.
  std::string_view modifiers;
  Handler execute;
};

constexpr std::string_view integerTypes = "s16 s32 s64 u16 u32 u64";
constexpr std::string_view bitTypes = "pred b16 b32 b64";
constexpr std::string_view floatTypes = "f16 f16x2 bf16 bf16x2 f32 f64";
constexpr std::string_view dataTypes = "pred b8 b16 b32 b64 b128 s8 s16 s32 s64 u8 u16 u32 u64 f32 f64";

/// The parts of the table. Each is in the file of its name.
std::span<const Opcode> integerInstructions();
std::span<const Opcode> floatInstructions();
std::span<const Opcode> conversionInstructions();
std::span<const Opcode> memoryInstructions();
std::span<const Opcode> asyncCopyInstructions();
std::span<const Opcode> collectiveInstructions();
std::span<const Opcode> controlInstructions();

/// Sets the types, space, vector size and modifiers from an opcode such as `ld.global.v2.f32`.
void parseOpcode(std::string_view opcode, Instruction& instruction);
/// The handler for an opcode with operands of these kinds, in which `S` is a vector with a constant in it.
/// Throws `Error` if there is none.
Handler findHandler(std::string_view opcode, std::string_view operandKinds);

/// The handler for a call of a function that the driver provides, such as vprintf, or null.
Handler findSystemCall(std::string_view name, std::size_t argumentCount);
/// The number of a special register, such as `%tid.x`.
std::optional<unsigned> findSpecialRegister(std::string_view name);
void readSpecialRegister(Warp& warp, const Instruction& instruction);

}  // namespace gpuctx::sim::ptx
