// Arithmetic, one operation at a time, on all pairs of edge cases and on random operands.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <bit>
#include <cfenv>
#include <climits>
#include <cmath>
#include <limits>
#include <random>

#include "harness.hpp"

namespace conformance {
namespace {

using u32 = unsigned;
using s64 = long long;
using u64 = unsigned long long;
__extension__ using s128 = __int128;
__extension__ using u128 = unsigned __int128;

constexpr int caseCount = 2048;

template <class T>
std::vector<T> edgeCases() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{
      0, 1, 2, 3, 7, 31, 32, 33, 64, 255, 65520, Limits::max(), Limits::max() / 2, Limits::min()};
  if constexpr (std::is_floating_point_v<T>)
    values.insert(values.end(),
                  {0.5, 2.5, 0x1p31, 0x1p63, Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()});
  for (std::size_t i = values.size(); i-- > 0;)
    values.push_back(values[i] == Limits::lowest() ? values[i] + 1 : -values[i]);
  return values;
}

/// The operands a of all cases, then b, then c.
template <class T>
std::vector<T> operands() {
  std::mt19937_64 random(1);
  const auto next = [&](int i) {
    const u64 bits = random();
    if constexpr (std::is_floating_point_v<T>) {
      using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
      if (i % 4 == 0) return std::bit_cast<T>(static_cast<Bits>(bits));
      return std::ldexp(static_cast<T>(static_cast<s64>(bits)), static_cast<int>(bits % 24) - 78);
    } else {
      return static_cast<T>(i % 2 ? bits : bits >> bits % 64);
    }
  };
  std::vector<T> values = tabulate(6 * caseCount, next);
  const std::vector<T> edges = edgeCases<T>();
  for (std::size_t i = 0; i < edges.size() * edges.size(); ++i) {
    values[i] = edges[i / edges.size()];
    values[values.size() / 3 + i] = edges[i % edges.size()];
    values[values.size() / 3 * 2 + i] = edges[random() % edges.size()];
  }
  return values;
}

template <class T, class Result, class Operation>
__global__ void apply(int n, const T* in, Result* out, Operation operation) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) out[i] = static_cast<Result>(operation(in[i], in[n + i], in[2 * n + i]));
}

template <class Result, class T, class Operation>
std::vector<Result> onDevice(const std::vector<T>& in, Operation operation) {
  const int n = static_cast<int>(in.size() / 3);
  const DeviceArray<T> inputs(in);
  const DeviceArray<Result> results(n);
  apply<<<(n + 99) / 100, 100>>>(n, inputs.data(), results.data(), operation);
  return results.read();
}

template <class T, class Result>
void compareWithHost(const char* name, const std::vector<Result>& actual, Result (*reference)(T, T, T),
                     int rounding) {
  const std::vector<T> in = operands<T>();
  const std::size_t n = actual.size();
  std::vector<Result> expected(n);
  Result (*volatile notInlined)(T, T, T) = reference;
  std::fesetround(rounding);
  for (std::size_t i = 0; i < n; ++i) expected[i] = notInlined(in[i], in[n + i], in[2 * n + i]);
  std::fesetround(FE_TONEAREST);
  compareBits(name, bitsOf(actual), bitsOf(expected), bitsOf(in));
}

template <class T>
std::vector<T> uniformOperands(double low, double high) {
  std::mt19937_64 random(2);
  return tabulate(3 * caseCount, [&](int) {
    return static_cast<T>(std::fma(high - low, std::ldexp(random() >> 11, -53), low));
  });
}

/// The error is in units of the last place of the correctly rounded result, or absolute if `limit` is
/// below 1.
template <class T>
void compareWithinLimit(const char* name, const std::vector<T>& in, const std::vector<T>& actual,
                        long double (*reference)(long double, long double, long double), double limit) {
  const auto errorAt = [&](int i) {
    const auto exact = static_cast<T>(reference(in[i], in[caseCount + i], 0));
    const T unit = limit < 1 ? 1 : std::nextafter(std::abs(exact), T{INFINITY}) - std::abs(exact);
    return static_cast<double>(std::abs(actual[i] - exact) / unit);
  };
  compareErrors(name, bitsOf(actual), tabulate(caseCount, errorAt), limit, bitsOf(in));
}

/// The parameters and the body of a lambda that returns an expression in a, b and c.
#define RETURNING(T, expression) \
  (T a, T b, T c) { return static_cast<void>(a), static_cast<void>(b), static_cast<void>(c), (expression); }

/// `device` must give the same bits as `host` does with this rounding.
#define ROUNDED(T, Result, device, host, rounding)                                                \
  compareWithHost<T, Result>(#T " " #device,                                                      \
                             onDevice<Result>(operands<T>(), [] __device__ RETURNING(T, device)), \
                             [] RETURNING(T, static_cast<Result>(host)), rounding)
#define EXACT(T, Result, device, host) ROUNDED(T, Result, device, host, FE_TONEAREST)
#define SAME(T, Result, expression) EXACT(T, Result, expression, expression)
#define ALL_ROUNDINGS(T, Result, function, arguments, host)         \
  ROUNDED(T, Result, function##_rn arguments, host, FE_TONEAREST);  \
  ROUNDED(T, Result, function##_rz arguments, host, FE_TOWARDZERO); \
  ROUNDED(T, Result, function##_rd arguments, host, FE_DOWNWARD);   \
  ROUNDED(T, Result, function##_ru arguments, host, FE_UPWARD)

/// For a and b between `low` and `high`, `device` must be within `limit` of `host`, which computes in long
/// double.
#define BOUNDED(T, device, host, low, high, limit)                                                      \
  compareWithinLimit<T>(#T " " #device, uniformOperands<T>(low, high),                                  \
                        onDevice<T>(uniformOperands<T>(low, high), [] __device__ RETURNING(T, device)), \
                        [] RETURNING(long double, host), limit)
#define FUNCTION(call, low, high, floatLimit, doubleLimit) \
  BOUNDED(float, call, std::call, low, high, floatLimit);  \
  BOUNDED(double, call, std::call, low, high, doubleLimit)

template <class T>
__host__ __device__ bool canDivide(T a, T b) {
  return b != 0 && (b != T(-1) || a + 0ULL != 0 - (1ULL << (8 * sizeof(T) - 1)));
}

template <class T>
__host__ __device__ u32 comparisons(T a, T b) {
  return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a < b) << 4 | !(a >= b) << 5 |
         (a > b) << 6;
}

u64 reversed(u64 bits, int count) {
  return count == 0 ? 0 : (bits & 1) << (count - 1) | reversed(bits >> 1, count - 1);
}
u64 joined(u32 low, u32 high) { return u64{high} << 32 | low; }

u32 permuted(u32 a, u32 b, u32 selector) {
  u32 result = 0;
  for (int i = 0; i < 4; ++i)
    result |= static_cast<u32>(joined(a, b) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

u32 dotOfBytes(int a, int b, int c) {
  u32 sum = c;
  for (int i = 0; i < 32; i += 8) sum += static_cast<signed char>(a >> i) * static_cast<signed char>(b >> i);
  return sum;
}

/// A float's conversion to an integer saturates.
template <class Integer>
Integer saturated(long double whole, Integer ofNan) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(whole)
             ? ofNan
             : static_cast<Integer>(std::clamp<long double>(whole, Limits::min(), Limits::max()));
}

float flushed(float a) { return std::fpclassify(a) == FP_SUBNORMAL ? std::copysign(0.0F, a) : a; }

template <class T>
T minimum(T a, T b) {
  return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a;
}

__device__ u32 signedField(u32 a, u32 position, u32 length) {
  asm("bfe.s32 %0, %0, %1, %2;" : "+r"(a) : "r"(position), "r"(length));
  return a;
}

__device__ u32 insertedField(u32 a, u32 into, u32 position) {
  asm("bfi.b32 %0, %0, %1, %2, 9;" : "+r"(a) : "r"(into), "r"(position));
  return a;
}

__device__ u32 majority(u32 a, u32 b, u32 c) {
  asm("lop3.b32 %0, %0, %1, %2, 0xe8;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

__device__ u32 shiftedRight(u32 a, u32 count) {
  asm("shr.s32 %0, %0, %1;" : "+r"(a) : "r"(count));
  return a;
}

__device__ u32 highWordOfSum(u32 a, u32 b, u32 c) {
  asm("{ .reg .u32 low; mad.lo.cc.u32 low, %1, %2, %0; madc.hi.u32 %0, %1, %2, 0; }"
      : "+r"(c)
      : "r"(a), "r"(b));
  return c;
}

__device__ float sumFlushed(float a, float b) {
  asm("add.rn.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

}  // namespace

void checkIntegers() {
  SAME(u32, u32, a * b + c - (a ^ ~b) + (a & c) - (b | c));
  SAME(u64, u64, a * b + c - (a ^ ~b) + (a & c) - (b | c));
  SAME(int, s64, s64{a} * b + c);
  SAME(u32, u64, u64{a} * b + c);
  SAME(int, int, canDivide(a, b) ? a / b ^ a % b : 0);
  SAME(u32, u32, b ? a / b ^ a % b : 0);
  SAME(s64, s64, canDivide(a, b) ? a / b ^ a % b : 0);
  SAME(u64, u64, b ? a / b ^ a % b : 0);
  SAME(int, int, a / 7 + b % 10);
  SAME(s64, s64, a / 1000003 + b % 12);
  SAME(int, int, a >> (b & 31) ^ a << (c & 31));
  SAME(s64, s64, a >> (b & 63) ^ a << (c & 63));
  SAME(u64, u64, a >> (b & 63));
  SAME(int, u32, comparisons(a, b) | comparisons<u32>(a, b) << 8 | comparisons(short(a), short(b)) << 16);
  SAME(s64, u32, comparisons(a, b) | comparisons<u64>(a, b) << 8);
  SAME(int, s64, s64{short(a)} * static_cast<signed char>(b) + static_cast<unsigned short>(c));
  SAME(int, short, short(a) / 3 + (short(b) >> 2) * short(c));
  SAME(u64, u64, (u128{a} * b + (u128{c} << 40) - a) >> 50);
  SAME(u64, u64, (u128{a} << 64 | b) / (u128{c} + 1));
  EXACT(int, int, min(a, b) ^ max(b, c), std::min(a, b) ^ std::max(b, c));
  EXACT(u64, u64, min(a, b) ^ max(b, c), std::min(a, b) ^ std::max(b, c));
  EXACT(int, u32, abs(a | 1), std::abs(a | 1));
  EXACT(int, int, __mulhi(a, b), s64{a} * b >> 32);
  EXACT(s64, s64, __mul64hi(a, b), s128{a} * b >> 64);
  EXACT(u64, u64, __umul64hi(a, b), u128{a} * b >> 64);
  EXACT(int, int, __mul24(a, b), s64{a << 8 >> 8} * (b << 8 >> 8));
  EXACT(int, u32, __sad(a, b, c), std::abs(s64{a} - b) + c);
  EXACT(int, int, __hadd(a, b), (s64{a} + b) >> 1);
  EXACT(u32, int, __popc(a) + 64 * __clz(b) + 4096 * __ffs(c),
        std::popcount(a) + 64 * std::countl_zero(b) + 4096 * __builtin_ffs(c));
  EXACT(u64, int, __popcll(a) + 128 * __clzll(b), std::popcount(a) + 128 * std::countl_zero(b));
  EXACT(u64, u64, __brevll(a) ^ __brev(b), reversed(a, 64) ^ reversed(b, 32));
  EXACT(u32, u32, __byte_perm(a, b, c & 0x7777), permuted(a, b, c));
  EXACT(u32, u32, __funnelshift_l(a, b, c), joined(a, b) << c % 32 >> 32);
  EXACT(u32, u32, __funnelshift_rc(a, b, c), joined(a, b) >> std::min(c, 32U));
  EXACT(int, u32, __dp4a(a, b, c), dotOfBytes(a, b, c));
  EXACT(u32, u32, signedField(a, b % 32, 1 + c % 32),
        s64{int(a)} >> b % 32 << (63 - c % 32) >> (63 - c % 32));
  EXACT(u32, u32, insertedField(a, b, c % 40), b ^ ((b ^ u64{a} << c % 40) & 511ULL << c % 40));
  EXACT(u32, u32, majority(a, b, c), (a & b) | (a & c) | (b & c));
  EXACT(u32, u32, shiftedRight(a, b), int(a) >> std::min(b, 31U));
  EXACT(u32, u32, highWordOfSum(a, b, c), (u64{a} * b + c) >> 32);
}

void checkFloats() {
  ALL_ROUNDINGS(float, float, __fadd, (a, b), a + b);
  ALL_ROUNDINGS(float, float, __fmul, (a, b), a* b);
  ALL_ROUNDINGS(float, float, __fmaf, (a, b, c), std::fma(a, b, c));
  ALL_ROUNDINGS(float, float, __fdiv, (a, b), a / b);
  ALL_ROUNDINGS(float, float, __fsqrt, (a), std::sqrt(a));
  ALL_ROUNDINGS(double, double, __dsub, (a, b), a - b);
  ALL_ROUNDINGS(double, double, __fma, (a, b, c), std::fma(a, b, c));
  ALL_ROUNDINGS(double, double, __drcp, (a), 1 / a);
  ALL_ROUNDINGS(double, float, __double2float, (a), a);
  ALL_ROUNDINGS(s64, float, __ll2float, (a), a);
  ALL_ROUNDINGS(s64, double, __ll2double, (a), a);
  ALL_ROUNDINGS(float, int, __float2int, (a), saturated(nearbyintl(a), 0));
  SAME(double, double, a* b);
  SAME(double, double, a / b);
  SAME(double, double, sqrt(a));
  SAME(float, double, a);
  SAME(u64, float, a);
  SAME(u64, double, a);
  SAME(float, float, -fabsf(a));
  SAME(double, double, copysign(a, b));
  SAME(float, u32, comparisons(a, b));
  SAME(double, u32, comparisons(a, b) | std::isnan(a) << 8 | std::isinf(a) << 9 | std::signbit(a) << 10);
  SAME(float, float, floorf(a));
  SAME(float, float, roundf(a));
  SAME(double, double, ceil(a));
  SAME(double, double, rint(a));
  SAME(float, float, fmodf(a, b));
  SAME(double, double, remainder(a, b));
  EXACT(float, float, fminf(a, b), minimum(a, b));
  EXACT(double, double, fmax(a, b), -minimum(-a, -b));
  EXACT(float, float, __saturatef(a), a > 0 ? std::min(a, 1.0F) : 0);
  EXACT(float, float, sumFlushed(a, b), flushed(flushed(a) + flushed(b)));
  EXACT(float, u32, __float2uint_rz(a), saturated(truncl(a), 0U));
  EXACT(double, int, __double2int_rz(a), saturated(truncl(a), INT_MIN));
  EXACT(double, s64, __double2ll_rn(a), saturated(nearbyintl(a), LLONG_MIN));
  EXACT(float, u64, __float2ull_ru(a), saturated(ceill(a), 1ULL << 63));

  // On the host, these are NVIDIA's own implementations.
  SAME(float, float, __half2float(__float2half_rn(a)));
  SAME(float, float, __half2float(__float2half_rz(a)));
  SAME(float, float, __half2float(__float2half_rd(a)));
  SAME(float, float, __bfloat162float(__float2bfloat16_rn(a)));
  SAME(float, float, __half2float(__hmul_rn(__hadd_rn(__half(a), __half(b)), __half(c))));
  SAME(float, float, __high2float(__hsub2_rn(__floats2half2_rn(a, b), __floats2half2_rn(b, c))));
  SAME(float, float, __bfloat162float(__hmul_rn(__nv_bfloat16(a), __nv_bfloat16(b))));
  SAME(float, u32, comparisons(__half(a), __half(b)));
}

/// The limits are those of the CUDA Programming Guide's appendix on mathematical functions.
void checkMathLibrary() {
  FUNCTION(sin(a), -10, 10, 2, 2);
  FUNCTION(cos(a), -1e12, 1e12, 2, 2);
  FUNCTION(tan(a), -100, 100, 4, 2);
  FUNCTION(exp(a), -80, 80, 2, 1);
  FUNCTION(expm1(a), -2, 2, 1, 1);
  FUNCTION(log(a), 0, 100, 1, 1);
  FUNCTION(log1p(a), -0.9, 2, 1, 1);
  FUNCTION(pow(a, b), 0, 20, 4, 2);
  FUNCTION(acos(a), -1, 1, 2, 2);
  FUNCTION(atan2(a, b), -5, 5, 3, 2);
  FUNCTION(tanh(a), -5, 5, 2, 1);
  FUNCTION(cbrt(a), -1000, 1000, 1, 1);
  FUNCTION(hypot(a, b), -1e6, 1e6, 3, 2);
  FUNCTION(erf(a), -4, 4, 2, 2);
  FUNCTION(tgamma(a), 0.1, 30, 5, 10);
  BOUNDED(double, rsqrt(a), 1 / std::sqrt(a), 0, 1e6, 1);
  BOUNDED(float, rsqrtf(a), 1 / std::sqrt(a), 0, 1e6, 2);
  BOUNDED(float, exp2f(a), std::exp2(a), -140, 120, 2);
  BOUNDED(float, __fdividef(a, b), a / b, -100, 100, 2);
  BOUNDED(float, __expf(a), std::exp(a), -4, 4, 6);
  BOUNDED(float, __log2f(a), std::log2(a), 2, 1000, 2);
  BOUNDED(float, __sinf(a), std::sin(a), -3.14, 3.14, std::exp2(-21.41));
  BOUNDED(float, __cosf(a), std::cos(a), -3.14, 3.14, std::exp2(-21.19));
}

}  // namespace conformance
