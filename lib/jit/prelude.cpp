#include "jit/prelude.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <iterator>

#include "jit/header_shim.hpp"

namespace gpuctx::detail {
namespace {

/// NVRTC rejects a `__host__` function even if nothing calls it.
constexpr const char* removeHostQualifier = "#undef __host__\n#define __host__\n";

/// A part of the prelude, and the names that it declares.
struct Declaration {
  std::string names;
  std::string text;
};

std::vector<Declaration> constants() {
  std::vector<Declaration> all;
  const auto define = [&](const std::string& name, const std::string& value) {
    all.push_back({name, fmt::format("#ifndef {0}\n#define {0} {1}\n#endif", name, value)});
  };
  for (const auto& [name, digits] :
       std::initializer_list<std::pair<std::string, std::string>>{{"M_E", "2.7182818284590452354"},
                                                                  {"M_LOG2E", "1.4426950408889634074"},
                                                                  {"M_LOG10E", "0.43429448190325182765"},
                                                                  {"M_LN2", "0.69314718055994530942"},
                                                                  {"M_LN10", "2.30258509299404568402"},
                                                                  {"M_PI", "3.14159265358979323846"},
                                                                  {"M_PI_2", "1.57079632679489661923"},
                                                                  {"M_PI_4", "0.78539816339744830962"},
                                                                  {"M_1_PI", "0.31830988618379067154"},
                                                                  {"M_2_PI", "0.63661977236758134308"},
                                                                  {"M_2_SQRTPI", "1.12837916709551257390"},
                                                                  {"M_SQRT2", "1.41421356237309504880"},
                                                                  {"M_SQRT1_2", "0.70710678118654752440"}}) {
    define(name, digits);
    define(name + 'f', digits + 'F');
  }
  define("HUGE_VAL", "((double)INFINITY)");
  define("HUGE_VALF", "((float)INFINITY)");
  define("MAXFLOAT", "FLT_MAX");
  define("RAND_MAX", "2147483647");
  return all;
}

std::vector<Declaration> types() {
  std::vector<Declaration> all;
  for (const auto& [names, type] : {std::pair{"u_char u_int8_t", "unsigned char"},
                                    {"ushort u_short u_int16_t", "unsigned short"},
                                    {"uint u_int u_int32_t", "unsigned int"},
                                    {"ulong u_long u_int64_t", "unsigned long"},
                                    {"ssize_t off_t", "long"},
                                    {"CUresult", "int"},
                                    {"CUdeviceptr CUsurfObject CUtexObject", "unsigned long long"},
                                    {"CUstream", "struct CUstream_st*"}}) {
    for (const std::string& name : splitWords(names))
      all.push_back({name, fmt::format("typedef {} {};", type, name)});
  }
  for (const auto& [name, type] :
       {std::pair{"float_t", "float"}, {"double_t", "double"}, {"FILE", "struct _IO_FILE"}})
    all.push_back({name, fmt::format("typedef {0} {1};\nnamespace std {{ using ::{1}; }}", type, name)});
  all.push_back({"byte", "#include <cuda/std/cstddef>\nnamespace std { using ::cuda::std::byte; }"});
  return all;
}

/// The functions and overloads of <cmath> that NVRTC does not have built in.
std::vector<Declaration> functions() {
  std::vector<Declaration> all{{"FP_INFINITE FP_NAN FP_NORMAL FP_SUBNORMAL FP_ZERO fpclassify isnormal", R"(
#include <cuda/std/cmath>
#include <cuda/std/limits>
#ifndef FP_NAN
enum { FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL };
#endif
template <class _T> __device__ int fpclassify(_T __x) {
  const double __y = __x;
  return isnan(__y) ? FP_NAN : isinf(__y) ? FP_INFINITE : __y == 0 ? FP_ZERO
       : fabs(__y) < cuda::std::numeric_limits<_T>::min() ? FP_SUBNORMAL : FP_NORMAL;
}
template <class _T> __device__ bool isnormal(_T __x) { return fpclassify(__x) == FP_NORMAL; }
namespace std { using ::fpclassify; using ::isnormal; })"},
                               {"hypot", R"(
inline __device__ float hypot(float __x, float __y, float __z) { return norm3df(__x, __y, __z); }
inline __device__ double hypot(double __x, double __y, double __z) { return norm3d(__x, __y, __z); })"},
                               {"lerp", R"(
namespace std {
template <class _A, class _B, class _T> __device__ constexpr auto lerp(_A __a, _B __b, _T __t) {
  return __t == 1 ? __b : __a + __t * (__b - __a);
}
})"}};
  for (const auto& [name, test] : {std::pair{"isgreater", "__a > __b"},
                                   {"isgreaterequal", "__a >= __b"},
                                   {"isless", "__a < __b"},
                                   {"islessequal", "__a <= __b"},
                                   {"islessgreater", "__a < __b || __a > __b"},
                                   {"isunordered", "__a != __a || __b != __b"}}) {
    all.push_back(
        {name,
         fmt::format("template <class _A, class _B> __device__ bool {0}(_A __a, _B __b) {{ return {1}; }}\n"
                     "namespace std {{ using ::{0}; }}",
                     name, test)});
  }
  // Integer and mixed arguments are converted to double.
  for (const std::string& name : splitWords(fmt::format("{} {}", realFunctions, classifiers))) {
    all.push_back({name, fmt::format(R"(
#include <cuda/std/type_traits>
template <class... _T,
          class = cuda::std::enable_if_t<cuda::std::conjunction<cuda::std::is_arithmetic<_T>...>::value>>
__device__ auto {0}(_T... __x) {{ return {0}(static_cast<double>(__x)...); }})",
                                     name)});
  }
  for (const std::string& name : splitWords("ldexp scalbn")) {
    all.push_back({name, fmt::format(R"(
template <class _T, class = decltype(_T() % 1)>
__device__ double {0}(_T __x, int __n) {{ return {0}(double(__x), __n); }})",
                                     name)});
  }
  return all;
}

/// The header shims come last, so that their using-declarations also bring the overloads above into `std`.
std::vector<Declaration> declarations() {
  std::vector<Declaration> all;
  for (const auto part : {constants, types, functions}) std::ranges::move(part(), std::back_inserter(all));
  for (const HeaderShim& header : headerShims()) {
    if (!header.implicitNames.empty())
      all.push_back({header.implicitNames, fmt::format("#include <{}>", header.name)});
  }
  return all;
}

/// Returns true if the log contains one of the names as "name" or "std::name".
bool mentions(std::string_view log, std::string_view names) {
  return std::ranges::any_of(splitWords(names), [&](const std::string& name) {
    return log.contains('"' + name + '"') || log.contains("::" + name + '"');
  });
}

}  // namespace

Prelude preludeFor(std::string_view logs) {
  Prelude prelude{logs.contains("marked as a __host__ function") ? removeHostQualifier : "",
                  logs.contains("-default-device")};
  for (const auto& [names, text] : declarations()) {
    if (mentions(logs, names)) prelude.text += text + '\n';
  }
  return prelude;
}

std::string fullPreludeText() {
  std::string all = removeHostQualifier;
  for (const auto& [names, text] : declarations()) all += fmt::format("// {}\n{}\n", names, text);
  return all;
}

bool mentionsHostCode(std::string_view log) {
  return log.contains("kernel launch") || log.contains("identifier \"cuda") ||
         log.contains("\"std::vector<") ||
         mentions(log, "cerr chrono cout device_vector exit fopen fprintf host_vector rand string");
}

}  // namespace gpuctx::detail
