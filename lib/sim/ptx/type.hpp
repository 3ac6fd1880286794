#pragma once

#include <optional>
#include <string_view>

#include "lanes.hpp"

namespace gpuctx::sim::ptx {

/// A PTX type, such as .s32 or .f16x2.
struct Type {
  enum class Kind { none, predicate, untyped, unsignedInteger, signedInteger, floating, bfloat };

  Kind kind = Kind::none;
  unsigned bits = 0;      ///< of one element
  unsigned elements = 1;  ///< 2 for the packed types

  /// The type of a name without its dot.
  static std::optional<Type> named(std::string_view name);

  unsigned bytes() const { return bits * elements / 8; }
  bool isSigned() const { return kind == Kind::signedInteger; }
  bool isFloat() const { return kind == Kind::floating || kind == Kind::bfloat; }
  Word truncate(Word value) const { return value & lowBits(Word{bits} * elements); }
  /// Widens a value of this type to 64 bits, with its sign if the type has one.
  Word extend(Word value) const {
    const Word sign = isSigned() ? Word{1} << (bits - 1) : 0;
    return (truncate(value) ^ sign) - sign;
  }
  bool less(Word a, Word b) const {
    const Word bias = isSigned() ? Word{1} << 63 : 0;
    return extend(a) + bias < extend(b) + bias;
  }

  /// The value of one floating-point element.
  double toDouble(Word value) const {
    if (bits == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(value));
    return bits == 64 ? std::bit_cast<double>(value) : halfToDouble(value);
  }
  /// The bits of one floating-point element, rounded in the current rounding mode.
  Word fromDouble(double value) const;

 private:
  double halfToDouble(Word value) const;
};

}  // namespace gpuctx::sim::ptx
