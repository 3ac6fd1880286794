// Moves, comparisons, selections and conversions.

#include "error.hpp"
#include "float_mode.hpp"
#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

void moveValue(Warp& warp, const Instruction& instruction) {
  const Operand& source = instruction.operands[1];
  computeLanes<1>(warp, instruction, [offset = source.offset](Word a) { return a + offset; });
  for (const unsigned lane : LanesIn{instruction.type.bits > 64 ? warp.active : 0})
    warp.upperHalf(instruction.operands[0])[lane] = warp.upperHalf(source)[lane];
}

/// `mov d, {a, b}`
void packVector(Warp& warp, const Instruction& instruction) {
  const unsigned width = instruction.type.bits / instruction.vectorSize;
  for (const unsigned lane : LanesIn{warp.active}) {
    std::array<Word, 2> halves{};
    for (unsigned i = 0; i < instruction.vectorSize; ++i)
      halves[i * width / 64] |= (warp.read(instruction.operands[i + 1])[lane] & lowBits(width))
                                << i * width % 64;
    warp.write(instruction.operands[0])[lane] = halves[0];
    if (instruction.type.bits > 64) warp.upperHalf(instruction.operands[0])[lane] = halves[1];
  }
}

/// `mov {a, b}, s`
void unpackVector(Warp& warp, const Instruction& instruction) {
  const unsigned width = instruction.type.bits / instruction.vectorSize;
  const Operand& source = instruction.operands.back();
  for (const unsigned lane : LanesIn{warp.active}) {
    const std::array halves{warp.read(source)[lane],
                            instruction.type.bits > 64 ? warp.upperHalf(source)[lane] : 0};
    for (unsigned i = 0; i < instruction.vectorSize; ++i)
      warp.write(instruction.operands[i])[lane] = halves[i * width / 64] >> i * width % 64;
  }
}

/// The outcomes of a comparison, as bits.
enum Outcome : unsigned { isLess = 1, isEqual = 2, isGreater = 4, isUnordered = 8 };

unsigned acceptedOutcomes(const Instruction& instruction) {
  static constexpr auto operators = std::to_array<std::pair<Modifier, unsigned>>({
      {Modifier("eq"), isEqual},
      {Modifier("ne"), isLess | isGreater},
      {Modifier("lt"), isLess},
      {Modifier("le"), isLess | isEqual},
      {Modifier("gt"), isGreater},
      {Modifier("ge"), isGreater | isEqual},
      {Modifier("lo"), isLess},
      {Modifier("ls"), isLess | isEqual},
      {Modifier("hi"), isGreater},
      {Modifier("hs"), isGreater | isEqual},
      {Modifier("equ"), isUnordered | isEqual},
      {Modifier("neu"), isUnordered | isLess | isGreater},
      {Modifier("ltu"), isUnordered | isLess},
      {Modifier("leu"), isUnordered | isLess | isEqual},
      {Modifier("gtu"), isUnordered | isGreater},
      {Modifier("geu"), isUnordered | isGreater | isEqual},
      {Modifier("num"), isLess | isEqual | isGreater},
      {Modifier("nan"), isUnordered},
  });
  for (const auto& [modifier, outcomes] : operators) {
    if (instruction.has(modifier)) return outcomes;
  }
  throw Error("a comparison has no operator");
}

/// The lanes in which the comparison holds for one element of the operands.
Mask compareLanes(const Warp& warp, const Instruction& instruction, unsigned element) {
  const Type type = instruction.sourceType;
  const unsigned accepted = acceptedOutcomes(instruction);
  const Lanes& a = warp.read(instruction.operands[1]);
  const Lanes& b = warp.read(instruction.operands[2]);
  Mask holds = 0;
  if (!type.isFloat()) {
    const Word kept = lowBits(type.bits);
    const Word signBit = type.isSigned() ? Word{1} << (type.bits - 1) : 0;
    for (const unsigned lane : LanesIn{warp.active}) {
      const Word x = (a[lane] & kept) ^ signBit;
      const Word y = (b[lane] & kept) ^ signBit;
      holds |= (accepted >> (1 + (x > y) - (x < y)) & 1) << lane;
    }
    return holds;
  }
  const FloatMode mode(instruction);
  for (const unsigned lane : LanesIn{warp.active}) {
    const double x = mode.input(type, a[lane] >> element * type.bits);
    const double y = mode.input(type, b[lane] >> element * type.bits);
    if (accepted & (x < y ? isLess : x > y ? isGreater : x == y ? isEqual : isUnordered))
      holds |= maskOf(lane);
  }
  return holds;
}

/// Applies the optional `.and`, `.or` or `.xor` with a further predicate.
Mask combineWithPredicate(const Warp& warp, const Instruction& instruction, Mask holds) {
  if (instruction.operands.size() < 4) return holds;
  const Mask other = warp.predicate(instruction.operands[3]);
  return instruction.has("and") ? holds & other : instruction.has("or") ? holds | other : holds ^ other;
}

void setPredicate(Warp& warp, const Instruction& instruction) {
  const Mask holds = compareLanes(warp, instruction, 0);
  const Mask first = combineWithPredicate(warp, instruction, holds);
  if (instruction.secondResult.slot != Operand::discardSlot) {
    const Mask second = combineWithPredicate(
        warp, instruction, instruction.type.elements == 2 ? compareLanes(warp, instruction, 1) : ~holds);
    for (const unsigned lane : LanesIn{warp.active})
      warp.write(instruction.secondResult)[lane] = second >> lane;
  }
  Lanes& result = warp.write(instruction.operands[0]);
  for (const unsigned lane : LanesIn{warp.active}) result[lane] = first >> lane;
}

void setValue(Warp& warp, const Instruction& instruction) {
  const unsigned elements = instruction.sourceType.elements;
  const Word truth = instruction.type.isFloat() ? instruction.type.fromDouble(1) : lowBits(32 / elements);
  Lanes results{};
  for (unsigned element = 0; element < elements; ++element) {
    for (const unsigned lane :
         LanesIn{combineWithPredicate(warp, instruction, compareLanes(warp, instruction, element))})
      results[lane] |= truth << 16 * element;
  }
  for (const unsigned lane : LanesIn{warp.active}) warp.write(instruction.operands[0])[lane] = results[lane];
}

void selectByPredicate(Warp& warp, const Instruction& instruction) {
  computeLanes<3>(warp, instruction, [negated = instruction.operands[3].negated](Word a, Word b, Word c) {
    return (c & 1) != negated ? a : b;
  });
}

void selectBySign(Warp& warp, const Instruction& instruction) {
  const FloatMode mode(instruction);
  const Type type = instruction.sourceType;
  computeLanes<3>(warp, instruction, [&](Word a, Word b, Word c) {
    return (type.isFloat() ? mode.input(type, c) >= 0 : !type.less(c, 0)) ? a : b;
  });
}

Word largestOf(Type type) { return lowBits(type.bits - type.isSigned()); }
Word smallestOf(Type type) { return type.isSigned() ? ~largestOf(type) : 0; }

Word saturateInteger(Type to, Type from, Word a) {
  if (!from.less(a, 0)) return std::min(from.extend(a), largestOf(to));
  return to.isSigned() ? std::max(from.extend(a), smallestOf(to)) : 0;
}

Word floatToInteger(Type to, Type from, double value) {
  if (std::isnan(value)) return from.bits == 64 || to.bits == 64 ? to.extend(Word{1} << (to.bits - 1)) : 0;
  value = std::nearbyint(value);
  if (value >= 2 * static_cast<double>((largestOf(to) >> 1) + 1)) return largestOf(to);
  if (value <= static_cast<double>(static_cast<std::int64_t>(smallestOf(to)))) return smallestOf(to);
  return value < 0 ? static_cast<Word>(static_cast<std::int64_t>(value)) : static_cast<Word>(value);
}

/// A double that rounds to `to` as the integer does.
double integerToDouble(Type to, Type from, Word a) {
  const bool negative = from.less(a, 0);
  if (to.bits == 64)
    return negative ? static_cast<double>(static_cast<std::int64_t>(from.extend(a)))
                    : static_cast<double>(from.extend(a));
  Word magnitude = negative ? -from.extend(a) : from.extend(a);
  // Digits that a double cannot hold only decide the direction of rounding, so one bit can stand for them.
  if (magnitude >> 53 && magnitude & 0x7ff) magnitude = (magnitude & ~Word{0x7ff}) | 0x800;
  const auto value = static_cast<double>(magnitude);
  return magnitude == 0 ? 0 : negative ? -value : value;
}

void convert(Warp& warp, const Instruction& instruction) {
  const Type to = instruction.type;
  const Type from = instruction.sourceType;
  if (!to.isFloat() && !from.isFloat()) {
    return computeLanes<1>(warp, instruction, [=, saturates = instruction.has("sat")](Word a) {
      return saturates ? saturateInteger(to, from, a) : to.extend(from.extend(a));
    });
  }
  const FloatMode mode(instruction);
  const bool toWholeNumber =
      instruction.has("rni") || instruction.has("rzi") || instruction.has("rmi") || instruction.has("rpi");
  // In a conversion, .ftz applies only to .f32.
  const auto input = [&](Word a) { return from.bits == 32 ? mode.input(from, a) : from.toDouble(a); };
  const auto output = [&](double value) {
    return to.bits == 32 || !instruction.has("ftz") || instruction.has("sat") ? mode.output(to, value)
                                                                              : to.fromDouble(value);
  };
  computeLanes<1>(warp, instruction, [&](Word a) {
    if (!to.isFloat()) return floatToInteger(to, from, input(a));
    if (!from.isFloat()) return output(integerToDouble(to, from, a));
    return output(toWholeNumber ? std::nearbyint(input(a)) : input(a));
  });
}

/// Converts two floats into the halves of one register.
void convertPair(Warp& warp, const Instruction& instruction) {
  const FloatMode mode(instruction);
  const auto half = [&](Word a) { return mode.output(instruction.type, instruction.sourceType.toDouble(a)); };
  computeLanes<2>(warp, instruction, [&](Word a, Word b) { return half(a) << 16 | half(b); });
}

/// cvta. See Note [Addresses].
void convertAddress(Warp& warp, const Instruction& instruction) {
  const Word window = windowOf(instruction.space);
  const Word kept = window ? lowBits(32) : lowBits(64);
  const Word added = instruction.has("to") ? 0 : window;
  computeLanes<1>(warp, instruction, [=, offset = instruction.operands[1].offset](Word a) {
    return ((a + offset) & kept) + added;
  });
}

void isInSpace(Warp& warp, const Instruction& instruction) {
  computeLanes<1>(warp, instruction, [&](Word a) { return spaceOf(a) == instruction.space; });
}

}  // namespace

std::span<const Opcode> conversionInstructions() {
  constexpr std::string_view comparable = "b16 b32 b64 s16 s32 s64 u16 u32 u64 f16 f16x2 bf16 bf16x2 f32 f64";
  constexpr std::string_view numbers = "s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64";
  static constexpr auto rows = std::to_array<Opcode>({
      {"mov", "rs", dataTypes, "", moveValue},
      {"mov", "rn", dataTypes, "", moveValue},
      {"mov", "rx", dataTypes, "", readSpecialRegister},
      {"mov", "rS", "b16 b32 b64 b128", "", packVector},
      {"mov", "Rs", "b16 b32 b64 b128", "", unpackVector},
      {"setp", "rss", comparable, "$compare ftz", setPredicate},
      {"setp", "rsss", comparable, "$compare ftz and or xor", setPredicate},
      {"set", "rss", comparable, "$compare ftz", setValue},
      {"set", "rsss", comparable, "$compare ftz and or xor", setValue},
      {"selp", "rsss", comparable, "", selectByPredicate},
      {"slct", "rsss", comparable, "ftz", selectBySign},
      {"cvt", "rs", numbers, "$round rni rzi rmi rpi ftz sat relu", convert},
      {"cvt", "rss", "f16x2 bf16x2 f32", "rn rz relu", convertPair},
      {"cvta", "rs", "u32 u64", "to $space", convertAddress},
      {"cvta", "rn", "u32 u64", "$space", convertAddress},
      {"isspacep", "rs", "", "global local param $shared", isInSpace},
  });
  return rows;
}

}  // namespace gpuctx::sim::ptx
