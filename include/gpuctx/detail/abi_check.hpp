#pragma once

// Defines the macros that identify the standard library.
#include <cstddef>

// Vectors and strings are passed between the user's code and libgpuctx, so both must use the same layout for
// them. The library defines only the symbol that matches its own build, so a mismatched program fails to
// link.
#if defined(_LIBCPP_VERSION)
#define GPUCTX_ABI_SYMBOL needsGpuctxBuiltWith_libcxx
#elif defined(_GLIBCXX_DEBUG) && !_GLIBCXX_USE_CXX11_ABI
#define GPUCTX_ABI_SYMBOL needsGpuctxBuiltWith_GLIBCXX_DEBUG_and_GLIBCXX_USE_CXX11_ABI_0
#elif defined(_GLIBCXX_DEBUG)
#define GPUCTX_ABI_SYMBOL needsGpuctxBuiltWith_GLIBCXX_DEBUG
#elif !_GLIBCXX_USE_CXX11_ABI
#define GPUCTX_ABI_SYMBOL needsGpuctxBuiltWith_GLIBCXX_USE_CXX11_ABI_0
#else
#define GPUCTX_ABI_SYMBOL needsGpuctxBuiltWith_GLIBCXX_USE_CXX11_ABI_1_and_no_GLIBCXX_DEBUG
#endif

namespace gpuctx::detail {
__attribute__((visibility("default"))) void GPUCTX_ABI_SYMBOL();
// This is a constructor function because the linker never discards one.
[[gnu::constructor]] static void requireSameAbi() { GPUCTX_ABI_SYMBOL(); }
}  // namespace gpuctx::detail
