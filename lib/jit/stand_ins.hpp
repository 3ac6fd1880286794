#pragma once

#include <array>
#include <utility>

namespace gpuctx::detail::stand_ins {

// NVRTC has the functions of these headers built in, but not the headers, which kernels written for nvcc
// include.

inline constexpr const char* integers = R"(
#include <cuda/std/climits>
#include <cuda/std/cstdint>
#define GPUCTX_USING(T) using cuda::std::T; using cuda::std::u##T; namespace std { using ::T; using ::u##T; }
GPUCTX_USING(int8_t) GPUCTX_USING(int16_t) GPUCTX_USING(int32_t) GPUCTX_USING(int64_t) GPUCTX_USING(intptr_t)
)";
inline constexpr const char* sizes = R"(
#undef offsetof
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type*)0)->member))
namespace std { using ::size_t; using ::ptrdiff_t; }
)";
inline constexpr const char* floats = R"(
#define FLT_EPSILON 0x1p-23F
#define FLT_MIN 0x1p-126F
#define FLT_MAX 0x1.fffffep127F
#define DBL_EPSILON 0x1p-52
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
)";
inline constexpr const char* mathematics = R"(
#include <math_constants.h>
#define M_PI CUDART_PI
#include <cuda/std/cmath>
#include <cuda/std/limits>
#ifndef INFINITY
#define INFINITY cuda::std::numeric_limits<float>::infinity()
#define NAN cuda::std::numeric_limits<float>::quiet_NaN()
#endif
namespace std {
using ::abs, ::fabs, ::sqrt, ::cbrt, ::hypot, ::pow, ::exp, ::exp2, ::log, ::log2, ::log10, ::sin, ::cos, ::tan,
    ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::erf, ::floor, ::ceil, ::round, ::trunc, ::fmod,
    ::fmin, ::fmax, ::fma, ::copysign, ::isnan, ::isinf, ::isfinite;
})";
inline constexpr const char* driverTypes = R"(
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
typedef struct CUtensorMap_st { alignas(CUDA_VERSION >= 13000 ? 128 : 64) unsigned long long opaque[16]; } CUtensorMap;
)";

/// The name and the text of each.
inline constexpr std::array<std::pair<const char*, const char*>, 17> headers{{
    {"stdint.h", integers},
    {"cstdint", integers},
    {"limits.h", integers},
    {"climits", integers},
    {"stddef.h", sizes},
    {"cstddef", sizes},
    {"stdlib.h", sizes},
    {"cstdlib", sizes},
    {"float.h", floats},
    {"cfloat", floats},
    {"math.h", mathematics},
    {"cmath", mathematics},
    {"stdio.h", ""},
    {"cstdio", ""},
    {"assert.h", ""},
    {"cassert", ""},
    {"cuda.h", driverTypes},
}};

}  // namespace gpuctx::detail::stand_ins
