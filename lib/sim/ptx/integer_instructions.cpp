// Integer arithmetic, logic, shifts and bit fields. One handler serves all widths: it computes in 64 bits.

#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

__extension__ using Int128 = __int128;
__extension__ using UnsignedInt128 = unsigned __int128;

constexpr Type s32{Type::Kind::signedInteger, 32};

std::int64_t signedValue(Type type, Word a) { return static_cast<std::int64_t>(type.extend(a)); }
Int128 exactValue(Type type, Word a) {
  return type.isSigned() ? Int128{signedValue(type, a)} : Int128{type.truncate(a)};
}
Word saturate32(std::int64_t value) { return std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX); }

Word multiplyWide(Type type, Word a, Word b) { return type.extend(a) * type.extend(b); }
Word multiplyHigh(Type type, Word a, Word b) {
  return static_cast<Word>(static_cast<UnsignedInt128>(exactValue(type, a)) * exactValue(type, b) >>
                           type.bits);
}
Word multiply24(Type type, Word a, Word b) { return multiplyWide({type.kind, 24}, a, b); }

/// PTX leaves the result of a division by zero unspecified.
Word quotient(Type type, Word a, Word b) {
  if (type.truncate(b) == 0) return ~Word{0};
  if (!type.isSigned()) return type.truncate(a) / type.truncate(b);
  return signedValue(type, b) == -1 ? -a : signedValue(type, a) / signedValue(type, b);
}
Word remainderOf(Type type, Word a, Word b) {
  return type.truncate(b) == 0 ? ~Word{0} : a - quotient(type, a, b) * b;
}

Word shiftLeft(Type /*type*/, Word a, Word b) {
  return static_cast<std::uint32_t>(b) < 64 ? a << (b & 63) : 0;
}
Word shiftRight(Type type, Word a, Word b) {
  const auto count = static_cast<std::uint32_t>(b);
  if (type.isSigned()) return signedValue(type, a) >> std::min(count, 63U);
  return count < 64 ? type.truncate(a) >> count : 0;
}

template <bool clamps>
Word limitTo32(Word count) {
  return clamps ? std::min(static_cast<std::uint32_t>(count), 32U) : count & 31;
}
template <bool left, bool clamps>
Word funnelShift(Type type, Word low, Word high, Word count) {
  const Word both = high << 32 | type.truncate(low);
  return left ? both << limitTo32<clamps>(count) >> 32 : both >> limitTo32<clamps>(count);
}
template <bool clamps>
Word bitMask(Type /*type*/, Word position, Word length) {
  return lowBits(limitTo32<clamps>(length)) << limitTo32<clamps>(position);
}
template <bool clamps>
Word extendBits(Type type, Word a, Word count) {
  const auto bits = static_cast<unsigned>(limitTo32<clamps>(count));
  return bits == 0 ? 0 : Type{type.kind, bits}.extend(a);
}

Word reverseBits(Type type, Word a) {
  Word result = 0;
  for (unsigned i = 0; i < type.bits; ++i) result = result << 1 | (a >> i & 1);
  return result;
}

template <bool asShiftAmount>
Word findHighestBit(Type type, Word a) {
  const Word width = std::bit_width(type.truncate(type.less(a, 0) ? ~a : a));
  return width == 0 ? ~Word{0} : asShiftAmount ? type.bits - width : width - 1;
}

Word findNthSetBit(Type /*type*/, Word mask, Word base, Word offset) {
  std::int64_t remaining = signedValue(s32, offset);
  const std::int64_t step = remaining < 0 ? -1 : 1;
  if (remaining == 0) return mask >> (base & 31) & 1 ? base : ~Word{0};
  for (Word position = base & 31; position < 32; position += step) {
    if (mask >> position & 1) remaining -= step;
    if (remaining == 0) return position;
  }
  return ~Word{0};
}

Word extractField(Type type, Word a, Word position, Word length) {
  const Word shifted = shiftRight(type, a, position & 0xff);
  const auto bits = static_cast<unsigned>(std::min<Word>(length & 0xff, 64));
  return bits == 0 ? 0 : Type{type.kind, bits}.extend(shifted);
}

Word insertField(Type type, Word field, Word into, Word position, Word length) {
  const Word mask = shiftLeft(type, lowBits(length & 0xff), position & 0xff);
  return (into & ~mask) | (shiftLeft(type, field, position & 0xff) & mask);
}

Word lookUpLogic(Type /*type*/, Word a, Word b, Word c, Word table) {
  Word result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

Word permuteBytes(Type type, Word low, Word high, Word selectors) {
  const Word both = high << 32 | type.truncate(low);
  Word result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    const Word byte = both >> 8 * (selectors & 7) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

/// dp4a and dp2a.
template <unsigned terms>
void dotProduct(Warp& warp, const Instruction& instruction) {
  const Type left{instruction.type.kind, 32 / terms};
  const Type right{instruction.sourceType.kind, 8};
  const unsigned firstByte = instruction.has("hi") ? 2 : 0;
  computeLanes<3>(warp, instruction, [&](Word a, Word b, Word sum) {
    for (unsigned i = 0; i < terms; ++i)
      sum += left.extend(a >> i * left.bits) * right.extend(b >> 8 * (firstByte + i));
    return sum;
  });
}

/// Extended precision: add, sub and mad that write the carry flag (.cc) or read it (addc, subc and madc).
/// A subtraction adds the complement, so it sets the flag if it does not borrow. PTX's manual says the
/// opposite, but the 128-bit division that nvcc generates depends on this.
template <bool subtracts, bool readsCarry>
void addWithCarry(Warp& warp, const Instruction& instruction) {
  const Type type = instruction.type;
  for (const unsigned lane : LanesIn{warp.active}) {
    Word a = warp.read(instruction.operands[1])[lane];
    if (instruction.operands.size() == 4) {
      const Word factor = warp.read(instruction.operands[2])[lane];
      a = instruction.has("hi") ? multiplyHigh(type, a, factor) : a * factor;
    }
    const Word b = warp.read(instruction.operands.back())[lane];
    const bool carry = readsCarry ? warp.carry >> lane & 1 : subtracts;
    const Int128 sum = Int128{type.truncate(a)} + type.truncate(subtracts ? ~b : b) + carry;
    warp.write(instruction.operands[0])[lane] = static_cast<Word>(sum);
    if (instruction.has("cc"))
      warp.carry = (warp.carry & ~maskOf(lane)) | (sum >> type.bits ? maskOf(lane) : 0);
  }
}

}  // namespace

std::span<const Opcode> integerInstructions() {
  constexpr std::string_view wide = "s32 s64 u32 u64";
  constexpr std::string_view word = "s32 u32";
  constexpr std::string_view all = integerTypes;
  // clang-format off
  static constexpr auto rows = std::to_array<Opcode>({
      {"add", "rss", all, "", lanewise<[](Type, Word a, Word b) { return a + b; }>},
      {"sub", "rss", all, "", lanewise<[](Type, Word a, Word b) { return a - b; }>},
      {"add.sat", "rss", "s32", "",
       lanewise<[](Type t, Word a, Word b) { return saturate32(signedValue(t, a) + signedValue(t, b)); }>},
      {"sub.sat", "rss", "s32", "",
       lanewise<[](Type t, Word a, Word b) { return saturate32(signedValue(t, a) - signedValue(t, b)); }>},
      {"mul.lo", "rss", all, "", lanewise<[](Type, Word a, Word b) { return a * b; }>},
      {"mul.hi", "rss", all, "", lanewise<multiplyHigh>},
      {"mul.wide", "rss", all, "", lanewise<multiplyWide>},
      {"mad.lo", "rsss", all, "", lanewise<[](Type, Word a, Word b, Word c) { return a * b + c; }>},
      {"mad.hi", "rsss", all, "", lanewise<[](Type t, Word a, Word b, Word c) { return multiplyHigh(t, a, b) + c; }>},
      {"mad.wide", "rsss", all, "", lanewise<[](Type t, Word a, Word b, Word c) { return multiplyWide(t, a, b) + c; }>},
      {"mul24.lo", "rss", word, "", lanewise<multiply24>},
      {"mul24.hi", "rss", word, "", lanewise<[](Type t, Word a, Word b) { return (multiply24(t, a, b) >> 16); }>},
      {"mad24.lo", "rsss", word, "", lanewise<[](Type t, Word a, Word b, Word c) { return multiply24(t, a, b) + c; }>},
      {"div", "rss", all, "", lanewise<quotient>},
      {"rem", "rss", all, "", lanewise<remainderOf>},
      {"neg", "rs", all, "", lanewise<[](Type, Word a) { return -a; }>},
      {"abs", "rs", all, "", lanewise<[](Type t, Word a) { return t.less(a, 0) ? -a : a; }>},
      {"min", "rss", all, "", lanewise<[](Type t, Word a, Word b) { return t.less(a, b) ? a : b; }>},
      {"max", "rss", all, "", lanewise<[](Type t, Word a, Word b) { return t.less(a, b) ? b : a; }>},
      {"sad", "rsss", all, "",
       lanewise<[](Type t, Word a, Word b, Word c) { return c + (t.less(a, b) ? b - a : a - b); }>},
      {"dp4a", "rsss", word, "", dotProduct<4>},
      {"dp2a", "rsss", word, "lo hi", dotProduct<2>},
      {"add.cc", "rss", wide, "", addWithCarry<false, false>},
      {"sub.cc", "rss", wide, "", addWithCarry<true, false>},
      {"mad.cc", "rsss", wide, "lo hi", addWithCarry<false, false>},
      {"addc", "rss", wide, "cc", addWithCarry<false, true>},
      {"subc", "rss", wide, "cc", addWithCarry<true, true>},
      {"madc", "rsss", wide, "lo hi cc", addWithCarry<false, true>},

      {"and", "rss", bitTypes, "", lanewise<[](Type, Word a, Word b) { return a & b; }>},
      {"or", "rss", bitTypes, "", lanewise<[](Type, Word a, Word b) { return a | b; }>},
      {"xor", "rss", bitTypes, "", lanewise<[](Type, Word a, Word b) { return a ^ b; }>},
      {"not", "rs", bitTypes, "", lanewise<[](Type, Word a) { return ~a; }>},
      {"cnot", "rs", bitTypes, "", lanewise<[](Type t, Word a) { return t.truncate(a) == 0; }>},
      {"lop3", "rssss", "b32", "", lanewise<lookUpLogic>},
      {"shl", "rss", bitTypes, "", lanewise<shiftLeft>},
      {"shr", "rss", "b16 b32 b64 s16 s32 s64 u16 u32 u64", "", lanewise<shiftRight>},
      {"shf.l.clamp", "rsss", "b32", "", lanewise<funnelShift<true, true>>},
      {"shf.l.wrap", "rsss", "b32", "", lanewise<funnelShift<true, false>>},
      {"shf.r.clamp", "rsss", "b32", "", lanewise<funnelShift<false, true>>},
      {"shf.r.wrap", "rsss", "b32", "", lanewise<funnelShift<false, false>>},

      {"popc", "rs", bitTypes, "", lanewise<[](Type t, Word a) { return std::popcount(t.truncate(a)); }>},
      {"clz", "rs", bitTypes, "", lanewise<[](Type t, Word a) { return t.bits - std::bit_width(t.truncate(a)); }>},
      {"brev", "rs", bitTypes, "", lanewise<reverseBits>},
      {"bfind", "rs", wide, "", lanewise<findHighestBit<false>>},
      {"bfind.shiftamt", "rs", wide, "", lanewise<findHighestBit<true>>},
      {"fns", "rsss", "b32", "", lanewise<findNthSetBit>},
      {"bfe", "rsss", wide, "", lanewise<extractField>},
      {"bfi", "rssss", bitTypes, "", lanewise<insertField>},
      {"bmsk.clamp", "rss", "b32", "", lanewise<bitMask<true>>},
      {"bmsk.wrap", "rss", "b32", "", lanewise<bitMask<false>>},
      {"szext.clamp", "rss", word, "", lanewise<extendBits<true>>},
      {"szext.wrap", "rss", word, "", lanewise<extendBits<false>>},
      {"prmt", "rsss", "b32", "", lanewise<permuteBytes>},
  });
  // clang-format on
  return rows;
}

}  // namespace gpuctx::sim::ptx
