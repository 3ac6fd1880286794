#include "jit/header_shim.hpp"

#include <fmt/format.h>
#include <iterator>
#include <sstream>

// Each name gets its own using-declaration in `std`. With `using namespace cuda::std` there instead, a
// source's `using namespace std` would make every call to `sqrt` ambiguous. Template parameters have reserved
// names, because a source may define a macro `T`.

namespace gpuctx::detail {
namespace {

/// Repeats the pattern for each word of the list, with the word in place of `{0}`.
std::string forEach(std::string_view list, fmt::format_string<const std::string&> pattern) {
  std::string text;
  for (const std::string& word : splitWords(list)) text += fmt::format(pattern, word);
  return text;
}

std::string fromGlobal(std::string_view names) {
  return forEach(names, "namespace std {{ using ::{0}; }}\n");
}

std::string fromCudaStd(std::string_view names, int sinceStandard = 11) {
  return fmt::format("#if __cplusplus >= 20{}00\n{}#endif\n", sinceStandard,
                     forEach(names, "namespace std {{ using ::cuda::std::{0}; }}\n"));
}

std::string include(std::string_view headers) { return forEach(headers, "#include <{0}>\n"); }

HeaderShim integers() {
  const std::string types =
      forEach("8 16 32 64 _least8 _least16 _least32 _least64 _fast8 _fast16 _fast32 _fast64 ptr max",
              "int{0}_t uint{0}_t ");
  return {"cstdint",
          include("cuda/std/climits cuda/std/cstdint") + forEach(types, "using cuda::std::{0};\n") +
              fromGlobal(types) + "#ifndef SIZE_MAX\n#define SIZE_MAX 0xffffffffffffffffUL\n#endif\n",
          types + "CHAR_BIT SIZE_MAX " +
              forEach("CHAR SHRT INT LONG LLONG INT8 INT16 INT32 INT64", "{0}_MIN {0}_MAX U{0}_MAX ")};
}

HeaderShim sizes() {
  return {"cstddef", include("cuda/std/cstddef") + R"(
#undef offsetof
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type*)0)->member))
namespace std { using nullptr_t = decltype(nullptr); }
)" + fromGlobal("size_t ptrdiff_t"),
          "offsetof nullptr_t size_t ptrdiff_t"};
}

HeaderShim floats() {
  constexpr std::string_view macros =
      "FLT_RADIX 2  FLT_EPSILON 0x1p-23F  FLT_MIN 0x1p-126F  FLT_TRUE_MIN 0x1p-149F  FLT_MAX 0x1.fffffep127F "
      "FLT_MANT_DIG 24  FLT_DIG 6  FLT_DECIMAL_DIG 9 "
      "FLT_MIN_EXP (-125)  FLT_MAX_EXP 128  FLT_MIN_10_EXP (-37)  FLT_MAX_10_EXP 38 "
      "DBL_EPSILON 0x1p-52  DBL_MIN 0x1p-1022  DBL_TRUE_MIN 0x1p-1074  DBL_MAX 0x1.fffffffffffffp1023 "
      "DBL_MANT_DIG 53  DBL_DIG 15  DBL_DECIMAL_DIG 17 "
      "DBL_MIN_EXP (-1021)  DBL_MAX_EXP 1024  DBL_MIN_10_EXP (-307)  DBL_MAX_10_EXP 308";
  // Older versions of libcu++ do not define these macros.
  HeaderShim header{"cfloat", include("cuda/std/cfloat")};
  const std::vector<std::string> words = splitWords(macros);
  for (std::size_t i = 0; i < words.size(); i += 2) {
    header.text += fmt::format("#ifndef {0}\n#define {0} {1}\n#endif\n", words[i], words[i + 1]);
    header.implicitNames += words[i] + ' ';
  }
  return header;
}

HeaderShim math() {
  const std::string functions =
      forEach(std::string(realFunctions) + " frexp ldexp modf nan remquo scalbn scalbln", "{0} {0}f ") +
      "abs " + std::string(classifiers);
  return {"cmath", include("math_constants.h cuda/std/cmath cuda/std/limits") + R"(
#ifndef M_PI
#define M_PI CUDART_PI
#endif
// In CUDA 12.6 they are neither floats nor constants.
#undef INFINITY
#undef NAN
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
)" + fromGlobal(functions),
          functions + " INFINITY NAN"};
}

HeaderShim typeTraits() {
  constexpr std::string_view values =
      "alignment_of conjunction disjunction extent is_abstract is_arithmetic is_array is_assignable "
      "is_base_of is_class is_compound is_const is_constructible is_convertible is_copy_assignable "
      "is_copy_constructible is_default_constructible is_destructible is_empty is_enum is_final "
      "is_floating_point is_function is_fundamental is_integral is_invocable is_invocable_r "
      "is_lvalue_reference is_member_pointer is_move_assignable is_move_constructible "
      "is_nothrow_constructible is_nothrow_move_assignable is_nothrow_move_constructible is_null_pointer "
      "is_object is_pod is_pointer is_polymorphic is_reference is_rvalue_reference is_same is_scalar "
      "is_signed is_standard_layout is_trivial is_trivially_constructible is_trivially_copy_assignable "
      "is_trivially_copy_constructible is_trivially_copyable is_trivially_default_constructible "
      "is_trivially_destructible is_union is_unsigned is_void is_volatile negation rank";
  constexpr std::string_view types =
      "add_const add_cv add_lvalue_reference add_pointer add_rvalue_reference add_volatile aligned_storage "
      "common_type conditional decay enable_if invoke_result make_signed make_unsigned remove_all_extents "
      "remove_const remove_cv remove_cvref remove_extent remove_pointer remove_reference remove_volatile "
      "type_identity underlying_type";
  const std::string names = forEach(values, "{0} {0}_v ") + forEach(types, "{0} {0}_t ") +
                            "bool_constant declval false_type integral_constant true_type void_t";
  return {"type_traits", include("cstddef cuda/std/type_traits cuda/std/utility") + fromCudaStd(names),
          names};
}

HeaderShim limits() {
  // It is a derived class so that sources can specialize it. CUDA 12.6 has no constexpr infinity or NaN.
  return {"limits",
          include("cuda/std/limits") + R"(
namespace std {
template <class _T> struct numeric_limits : ::cuda::std::numeric_limits<_T> {};
template <> struct numeric_limits<float> : ::cuda::std::numeric_limits<float> {
  __device__ static constexpr float infinity() noexcept { return __builtin_bit_cast(float, 0x7f800000); }
  __device__ static constexpr float quiet_NaN() noexcept { return __builtin_bit_cast(float, 0x7fc00000); }
};
template <> struct numeric_limits<double> : ::cuda::std::numeric_limits<double> {
  __device__ static constexpr double infinity() noexcept {
    return __builtin_bit_cast(double, 0x7ffULL << 52);
  }
  __device__ static constexpr double quiet_NaN() noexcept {
    return __builtin_bit_cast(double, 0xfffULL << 51);
  }
};
}
)" +
              fromCudaStd("denorm_absent denorm_indeterminate denorm_present float_denorm_style "
                          "float_round_style round_indeterminate round_to_nearest round_toward_infinity "
                          "round_toward_neg_infinity round_toward_zero"),
          "numeric_limits"};
}

HeaderShim utility() {
  // NVRTC has `move` and `forward` built in.
  const std::string names =
      "as_const exchange get index_sequence index_sequence_for integer_sequence make_index_sequence "
      "make_integer_sequence make_pair pair swap tuple_element_t";
  return {"utility", include("type_traits") + fromCudaStd(names) + fromCudaStd("tuple_size_v", 17), names};
}

HeaderShim algorithm() {
  return {
      "algorithm",
      R"(
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm_>
#endif
)" + include("utility") +
          fromCudaStd(
              "all_of any_of binary_search clamp copy copy_if copy_n count count_if equal equal_range fill "
              "fill_n find find_if for_each is_sorted lower_bound max max_element min min_element "
              "minmax minmax_element none_of reverse rotate swap_ranges transform upper_bound"),
      "min max"};
}

HeaderShim complexNumbers() {
  // libcu++ has overloads of these for real numbers too, which would conflict with the built-in ones.
  const std::string overloads =
      forEach("abs acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh",
              "template <class _Z, class = typename _Z::value_type> __device__ auto {0}(const _Z& __z) -> "
              "decltype(::cuda::std::{0}(__z)) {{ return ::cuda::std::{0}(__z); }}\n");
  return {"complex", include("cmath limits sstream type_traits cuda/std/complex") +
                         fromCudaStd("arg complex conj imag norm polar proj real") + "namespace std {\n" +
                         overloads + R"(
template <class _A, class _B, class = enable_if_t<is_class<_A>::value || is_class<_B>::value>>
__device__ auto pow(const _A& __a, const _B& __b) -> decltype(::cuda::std::pow(__a, __b)) {
  return ::cuda::std::pow(__a, __b);
}
inline namespace literals { inline namespace complex_literals {
#pragma nv_diag_suppress 2506, 20208
__device__ constexpr complex<double> operator""i(long double __x) { return {0, double(__x)}; }
__device__ constexpr complex<double> operator""i(unsigned long long __x) { return {0, double(__x)}; }
__device__ constexpr complex<float> operator""if(long double __x) { return {0, float(__x)}; }
__device__ constexpr complex<float> operator""if(unsigned long long __x) { return {0, float(__x)}; }
#pragma nv_diag_default 2506, 20208
} }
})"};
}

/// Wraps Thrust's header; the "./" in the path bypasses this shim. CUDA 12.6 aligns complex numbers with an
/// attribute that NVRTC ignores, so without the specializations, struct layouts would differ from the host's.
HeaderShim thrustComplex() {
  return {"thrust/complex.h", include("complex thrust/detail/config.h") + R"(
THRUST_NAMESPACE_BEGIN namespace detail {
template <class, size_t> struct complex_storage;
template <size_t _N> struct complex_storage<float, _N> { struct alignas(_N) type { float x, y; }; };
template <size_t _N> struct complex_storage<double, _N> { struct alignas(_N) type { double x, y; }; };
} THRUST_NAMESPACE_END
#pragma nv_diag_suppress 1866
#include <thrust/./complex.h>
#pragma nv_diag_default 1866
)"};
}

HeaderShim numbers() {
  // The libcu++ of CUDA 12.6 has no <numbers>.
  return {"numbers", R"(
#define GPUCTX_NUMBER(name, digits) \
  template <class _T> constexpr _T name##_v = _T(digits); \
  constexpr double name = digits;
namespace std { namespace numbers {
GPUCTX_NUMBER(e, 2.7182818284590452354) GPUCTX_NUMBER(egamma, 0.57721566490153286061)
GPUCTX_NUMBER(log2e, 1.4426950408889634074) GPUCTX_NUMBER(log10e, 0.43429448190325182765)
GPUCTX_NUMBER(ln2, 0.69314718055994530942) GPUCTX_NUMBER(ln10, 2.30258509299404568402)
GPUCTX_NUMBER(pi, 3.14159265358979323846) GPUCTX_NUMBER(inv_pi, 0.31830988618379067154)
GPUCTX_NUMBER(inv_sqrtpi, 0.56418958354775628695) GPUCTX_NUMBER(phi, 1.61803398874989484820)
GPUCTX_NUMBER(sqrt2, 1.41421356237309504880) GPUCTX_NUMBER(sqrt3, 1.73205080756887729353)
GPUCTX_NUMBER(inv_sqrt3, 0.57735026918962576451)
} })"};
}

HeaderShim driverTypes() {
  return {"cuda.h", R"(
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
typedef struct CUtensorMap_st {
  alignas(CUDA_VERSION >= 13000 ? 128 : 64) unsigned long long opaque[16];
} CUtensorMap;
)"};
}

/// Forward declarations for host prototypes, and for the stream operators of <thrust/complex.h>.
HeaderShim hostClasses() {
  return {"iosfwd", R"(
namespace std {
template <class _T, class _A = void> class vector;
template <class _C, class _T = void> class basic_istream;
template <class _C, class _T = void> class basic_ostream;
using istream = basic_istream<char>;
using ostream = basic_ostream<char>;
class string;
struct ios_base { enum iostate { failbit }; };
})"};
}

std::vector<HeaderShim> createHeaderShims() {
  const auto cudaStdShim = [](const std::string& name, std::string_view names, int sinceStandard = 11) {
    return HeaderShim{name, include("utility cuda/std/" + name) + fromCudaStd(names, sinceStandard)};
  };
  std::vector<HeaderShim> all{
      integers(),
      sizes(),
      floats(),
      math(),
      typeTraits(),
      limits(),
      utility(),
      algorithm(),
      complexNumbers(),
      numbers(),
      thrustComplex(),
      driverTypes(),
      hostClasses(),
      {"cstdlib", include("cstddef") + fromGlobal("abs labs llabs malloc free"), "labs llabs malloc free"},
      {"cstring", include("cstddef") + fromGlobal("memcpy memset"), "memcpy memset"},
      {"cstdio", fromGlobal("printf"), "printf"},
      cudaStdShim("array", "array begin data end get size"),
      cudaStdShim("bit",
                  "bit_ceil bit_floor bit_width countl_one countl_zero countr_one countr_zero has_single_bit "
                  "popcount rotl rotr"),
      cudaStdShim("concepts",
                  "convertible_to derived_from floating_point integral invocable same_as signed_integral "
                  "unsigned_integral",
                  20),
      cudaStdShim("functional",
                  "bit_and bit_or bit_xor cref divides equal_to greater greater_equal invoke less less_equal "
                  "logical_and logical_not logical_or minus modulus multiplies negate not_equal_to plus ref "
                  "reference_wrapper"),
      cudaStdShim(
          "iterator",
          "advance begin bidirectional_iterator_tag data distance end forward_iterator_tag "
          "input_iterator_tag iterator_traits next output_iterator_tag prev random_access_iterator_tag "
          "reverse_iterator size"),
      cudaStdShim("numeric", "accumulate gcd inner_product iota lcm midpoint partial_sum reduce"),
      cudaStdShim("optional", "make_optional nullopt nullopt_t optional"),
      cudaStdShim("span", "dynamic_extent span"),
      cudaStdShim("tuple", "apply forward_as_tuple get ignore make_tuple tie tuple tuple_cat"),
  };
  const auto alias = [&](std::string_view names, std::string_view headers) {
    for (const std::string& name : splitWords(names)) all.push_back({name, include(headers)});
  };
  for (const std::string& name : splitWords("float math stddef stdint stdio stdlib string"))
    alias(name + ".h", 'c' + name);
  alias("cinttypes climits inttypes.h limits.h", "cstdint");
  alias("fstream iomanip iostream istream ostream sstream string vector", "iosfwd");
  // These are empty, because their contents are either built in or only for host code.
  alias(
      "assert.h cassert cctype cerrno chrono cstdarg ctime ctype.h deque errno.h exception filesystem "
      "initializer_list list malloc.h map memory memory.h mutex new queue random set stdarg.h stdbool.h "
      "stdexcept sys/time.h sys/types.h thread thrust/device_vector.h thrust/host_vector.h time.h unistd.h "
      "unordered_map unordered_set",
      "");
  for (HeaderShim& header : all) header.text.insert(0, "#pragma once\n");
  return all;
}

}  // namespace

const std::vector<HeaderShim>& headerShims() {
  static const auto& all = *new std::vector<HeaderShim>(createHeaderShims());
  return all;
}

std::vector<std::string> splitWords(std::string_view list) {
  std::istringstream words{std::string(list)};
  return {std::istream_iterator<std::string>(words), {}};
}

}  // namespace gpuctx::detail
