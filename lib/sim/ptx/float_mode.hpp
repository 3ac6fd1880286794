#pragma once

#include <cfenv>
#include <cmath>

#include "instruction.hpp"

namespace gpuctx::sim::ptx {

/// Applies an instruction's floating-point modifiers. The host rounds as the instruction asks while this
/// exists.
class FloatMode {
 public:
  explicit FloatMode(const Instruction& instruction)
      : flushes_(instruction.has("ftz")),
        saturates_(instruction.has("sat")),
        clampsNegative_(instruction.has("relu")),
        rounding_(instruction.has("rz") || instruction.has("rzi")   ? FE_TOWARDZERO
                  : instruction.has("rm") || instruction.has("rmi") ? FE_DOWNWARD
                  : instruction.has("rp") || instruction.has("rpi") ? FE_UPWARD
                                                                    : FE_TONEAREST) {
    if (rounding_ != FE_TONEAREST) std::fesetround(rounding_);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() {
    if (rounding_ != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  }

  /// Whether operands and results need nothing but rounding.
  bool onlyRounds() const { return !flushes_ && !saturates_ && !clampsNegative_; }

  /// The value of an operand's element.
  double input(Type type, Word bits) const { return type.toDouble(flush(type, bits)); }

  /// The bits of a result's element.
  Word output(Type type, double value) const {
    if (saturates_) value = value > 0 ? std::min(value, 1.0) : 0;
    if (clampsNegative_ && value <= 0) value = 0;
    return flush(type, type.fromDouble(value));
  }

 private:
  Word flush(Type type, Word bits) const {
    if (!flushes_) return bits;
    const unsigned exponentBits = type.bits == 64                                      ? 11
                                  : type.bits == 16 && type.kind != Type::Kind::bfloat ? 5
                                                                                       : 8;
    const bool isSubnormal = (bits >> (type.bits - 1 - exponentBits) & lowBits(exponentBits)) == 0;
    return isSubnormal ? bits & (lowBits(type.bits) ^ lowBits(type.bits - 1)) : bits;
  }

  bool flushes_;
  bool saturates_;
  bool clampsNegative_;
  int rounding_;
};

}  // namespace gpuctx::sim::ptx
