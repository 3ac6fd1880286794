#pragma once

#include <cstddef>  // for the macros that tell the standard library

// Vectors and strings cross between your code and libgpuctx, so both must lay them out alike. The library
// defines only the one of these symbols that fits how it was built, and any other build fails to link.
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
// A constructor, since the linker never discards one.
[[gnu::constructor]] static void requireSameAbi() { GPUCTX_ABI_SYMBOL(); }
}  // namespace gpuctx::detail
