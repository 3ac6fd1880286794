// Floating-point arithmetic. The host's IEEE operations give the GPU's bits. An approximate instruction is
// computed accurately, which is within its stated error but may differ from a GPU in the last bits.

#include "float_mode.hpp"
#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

using DoubleOperation = double (*)(double, double, double);

/// The general case, with any type and modifiers. A double has more than twice the digits of the narrower
/// types, so rounding its result again gives the correctly rounded sum, product, quotient or square root.
void computeInDouble(Warp& warp, const Instruction& instruction, DoubleOperation operation) {
  const FloatMode mode(instruction);
  const Type type = instruction.type;
  for (const unsigned lane : LanesIn{warp.active}) {
    Word result = 0;
    for (unsigned shift = 0; shift < type.bits * type.elements; shift += type.bits) {
      std::array<double, 3> values{};
      for (std::size_t i = 1; i < instruction.operands.size(); ++i)
        values[i - 1] = mode.input(type, warp.read(instruction.operands[i])[lane] >> shift);
      result |= mode.output(type, operation(values[0], values[1], values[2])) << shift;
    }
    warp.write(instruction.operands[0])[lane] = result;
  }
}

/// The handler for a function of one to three doubles.
template <auto operation>
void inDouble(Warp& warp, const Instruction& instruction) {
  computeInDouble(warp, instruction,
                  [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double {
                    constexpr std::size_t count = arity<decltype(operation), double>();
                    if constexpr (count == 1) return operation(a);
                    if constexpr (count == 2) return operation(a, b);
                    if constexpr (count == 3) return operation(a, b, c);
                  });
}

/// The same for a frequent operation on floats or doubles, which has fast loops for those.
template <auto operation, auto forNarrowTypes = operation>
void arithmetic(Warp& warp, const Instruction& instruction) {
  constexpr std::size_t count = arity<decltype(operation), double>();
  const FloatMode mode(instruction);
  if (instruction.type.bits == 64) {
    return computeLanes<count>(warp, instruction, [](auto... bits) {
      return std::bit_cast<Word>(operation(std::bit_cast<double>(bits)...));
    });
  }
  if (instruction.type.bits == 16 || !mode.onlyRounds()) return inDouble<forNarrowTypes>(warp, instruction);
  computeLanes<count>(warp, instruction, [](auto... bits) {
    const float result = operation(std::bit_cast<float>(static_cast<std::uint32_t>(bits))...);
    return std::isnan(result) ? 0x7fffffff : std::bit_cast<std::uint32_t>(result);
  });
}

/// a * b + c for operands of at most 32 bits. An inexact result gets an odd last digit, so that it can be
/// rounded again without the error of rounding twice.
double fmaRoundedToOdd(double a, double b, double c) {
  const double product = a * b;  // exact
  const double sum = product + c;
  if (!std::isfinite(sum) || std::fegetround() != FE_TONEAREST) return sum;
  const double error = std::abs(product) > std::abs(c) ? c - (sum - product) : product - (sum - c);
  return error == 0 || std::bit_cast<Word>(sum) & 1 ? sum : std::nextafter(sum, error * INFINITY);
}

template <bool isMaximum, bool propagatesNan>
double extreme(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return propagatesNan ? NAN : std::isnan(a) ? b : a;
  const bool less = a == b ? std::signbit(a) : a < b;
  return less == isMaximum ? b : a;
}

template <bool isMaximum>
double extremeOfThree(double a, double b, double c) {
  return extreme<isMaximum, false>(extreme<isMaximum, false>(a, b), c);
}

/// div.approx multiplies by a reciprocal, which is flushed to zero for a large divisor.
double approximateQuotient(double a, double b) {
  return std::abs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b;
}

/// rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 read and write only the upper 32 bits.
template <auto operation>
double onUpperWord(double a) {
  const auto upperWord = [](double x) {
    return std::bit_cast<double>(std::bit_cast<Word>(x) & ~lowBits(32));
  };
  const double result = operation(upperWord(a));
  return upperWord(std::isnan(result) ? std::bit_cast<double>(lowBits(63)) : result);
}

double reciprocal(double a) { return 1 / a; }
double reciprocalRoot(double a) { return 1 / std::sqrt(a); }

template <int... classes>
Word isInClass(Type type, Word a) {
  const double value = type.toDouble(a);
  const int found = type.bits == 32 ? std::fpclassify(static_cast<float>(value)) : std::fpclassify(value);
  return ((found == classes) || ...);
}

Word copySign(Type type, Word sign, Word magnitude) {
  return (sign & ~lowBits(type.bits - 1)) | (magnitude & lowBits(type.bits - 1));
}

}  // namespace

std::span<const Opcode> floatInstructions() {
  constexpr std::string_view all = floatTypes;
  constexpr std::string_view wide = "f32 f64";
  constexpr Handler multiplyAdd =
      arithmetic<[](auto a, auto b, auto c) { return std::fma(a, b, c); }, fmaRoundedToOdd>;
  // clang-format off
  static constexpr auto rows = std::to_array<Opcode>({
      {"add", "rss", all, "$round ftz sat", arithmetic<[](auto a, auto b) { return a + b; }>},
      {"sub", "rss", all, "$round ftz sat", arithmetic<[](auto a, auto b) { return a - b; }>},
      {"mul", "rss", all, "$round ftz sat", arithmetic<[](auto a, auto b) { return a * b; }>},
      {"fma", "rsss", all, "$round ftz sat relu", multiplyAdd},
      {"mad", "rsss", wide, "$round ftz sat", multiplyAdd},
      {"div", "rss", wide, "$round full ftz", arithmetic<[](auto a, auto b) { return a / b; }>},
      {"neg", "rs", all, "ftz", arithmetic<[](auto a) { return -a; }>},
      {"abs", "rs", all, "ftz", arithmetic<[](auto a) { return std::abs(a); }>},
      {"min", "rss", all, "ftz", inDouble<extreme<false, false>>},
      {"max", "rss", all, "ftz", inDouble<extreme<true, false>>},
      {"min.NaN", "rss", all, "ftz", inDouble<extreme<false, true>>},
      {"max.NaN", "rss", all, "ftz", inDouble<extreme<true, true>>},
      {"min", "rsss", "f32", "ftz", inDouble<extremeOfThree<false>>},
      {"max", "rsss", "f32", "ftz", inDouble<extremeOfThree<true>>},
      {"copysign", "rss", wide, "", lanewise<copySign>},
      {"sqrt", "rs", wide, "$round approx ftz", inDouble<[](double a) { return std::sqrt(a); }>},
      {"rcp.approx.ftz", "rs", "f64", "", inDouble<onUpperWord<reciprocal>>},
      {"rcp", "rs", wide, "$round approx ftz", inDouble<reciprocal>},
      {"rsqrt.approx.ftz", "rs", "f64", "", inDouble<onUpperWord<reciprocalRoot>>},
      {"rsqrt.approx", "rs", wide, "ftz", inDouble<reciprocalRoot>},
      {"div.approx", "rss", "f32", "ftz", inDouble<approximateQuotient>},
      {"sin.approx", "rs", "f32", "ftz", inDouble<[](double a) { return std::sin(a); }>},
      {"cos.approx", "rs", "f32", "ftz", inDouble<[](double a) { return std::cos(a); }>},
      {"lg2.approx", "rs", "f32", "ftz", inDouble<[](double a) { return std::log2(a); }>},
      {"ex2.approx", "rs", all, "ftz", inDouble<[](double a) { return std::exp2(a); }>},
      {"tanh.approx", "rs", all, "", inDouble<[](double a) { return std::tanh(a); }>},
      {"testp.finite", "rs", wide, "", lanewise<isInClass<FP_NORMAL, FP_SUBNORMAL, FP_ZERO>>},
      {"testp.infinite", "rs", wide, "", lanewise<isInClass<FP_INFINITE>>},
      {"testp.number", "rs", wide, "", lanewise<isInClass<FP_NORMAL, FP_SUBNORMAL, FP_ZERO, FP_INFINITE>>},
      {"testp.notanumber", "rs", wide, "", lanewise<isInClass<FP_NAN>>},
      {"testp.normal", "rs", wide, "", lanewise<isInClass<FP_NORMAL, FP_ZERO>>},
      {"testp.subnormal", "rs", wide, "", lanewise<isInClass<FP_SUBNORMAL>>},
  });
  // clang-format on
  return rows;
}

}  // namespace gpuctx::sim::ptx
