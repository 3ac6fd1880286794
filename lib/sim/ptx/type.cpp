#include "type.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace gpuctx::sim::ptx {
namespace {

/// The layout of .f16 or .bf16.
struct HalfFormat {
  explicit HalfFormat(Type type) : fractionBits(type.kind == Type::Kind::bfloat ? 7 : 10) {}

  int fractionBits;
  int minExponent = 2 - (1 << (14 - fractionBits));
  Word infinity = 0x7fff & ~lowBits(fractionBits);
};

}  // namespace

std::optional<Type> Type::named(std::string_view name) {
  using enum Kind;
  static constexpr auto types = std::to_array<std::pair<std::string_view, Type>>({
      {"pred", {predicate, 1}},       {"b8", {untyped, 8}},           {"b16", {untyped, 16}},
      {"b32", {untyped, 32}},         {"b64", {untyped, 64}},         {"b128", {untyped, 128}},
      {"u8", {unsignedInteger, 8}},   {"u16", {unsignedInteger, 16}}, {"u32", {unsignedInteger, 32}},
      {"u64", {unsignedInteger, 64}}, {"s8", {signedInteger, 8}},     {"s16", {signedInteger, 16}},
      {"s32", {signedInteger, 32}},   {"s64", {signedInteger, 64}},   {"f16", {floating, 16}},
      {"f32", {floating, 32}},        {"f64", {floating, 64}},        {"f16x2", {floating, 16, 2}},
      {"bf16", {bfloat, 16}},         {"bf16x2", {bfloat, 16, 2}},
  });
  for (const auto& [candidate, type] : types) {
    if (candidate == name) return type;
  }
  return std::nullopt;
}

double Type::halfToDouble(Word value) const {
  const HalfFormat format(*this);
  const Word magnitude = value & 0x7fff;
  const double sign = value & 0x8000 ? -1 : 1;
  if (magnitude >= format.infinity) return std::copysign(magnitude == format.infinity ? INFINITY : NAN, sign);
  const Word steps = std::max<Word>(magnitude >> format.fractionBits, 1) - 1;
  return sign * std::ldexp(static_cast<double>(magnitude - (steps << format.fractionBits)),
                           static_cast<int>(steps) + format.minExponent - format.fractionBits);
}

Word Type::fromDouble(double value) const {
  if (bits == 64) return std::bit_cast<Word>(value);
  if (std::isnan(value)) return lowBits(bits - 1);  // the NaN that a GPU produces
  if (bits == 32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  const HalfFormat format(*this);
  const Word sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | format.infinity;
  const int exponent = std::max(std::ilogb(value), format.minExponent);
  // The leading 1 of the significand, and a carry out of it, add to the exponent field.
  const Word magnitude =
      static_cast<Word>(std::abs(std::nearbyint(std::ldexp(value, format.fractionBits - exponent)))) +
      (static_cast<Word>(exponent - format.minExponent) << format.fractionBits);
  const int mode = std::fegetround();
  const bool staysFinite = mode == FE_TOWARDZERO || mode == (sign ? FE_UPWARD : FE_DOWNWARD);
  return sign | std::min(magnitude, format.infinity - staysFinite);
}

}  // namespace gpuctx::sim::ptx
