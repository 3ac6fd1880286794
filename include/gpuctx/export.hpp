#pragma once

#if __cplusplus < 202002L
#error "gpuctx needs C++20: compile with -std=c++20, or include <gpuctx/gpuctx.h> for its C interface"
// A missing header is the one way to end the compilation here, before hundreds of errors that follow from
// this.
#include <compilation stopped: gpuctx needs C++20>
#endif

#include <gpuctx/detail/abi_check.hpp>

/// Marks what libgpuctx exports. It also keeps these types one and the same across plug-ins that are built
/// with hidden visibility.
#define GPUCTX_API __attribute__((visibility("default")))
