#pragma once

/// @file
/// Checks the language standard and the standard library, and defines the macro for exported symbols.

#if __cplusplus < 202002L
#error "gpuctx needs C++20: compile with -std=c++20, or include <gpuctx/gpuctx.h> for its C interface"
// Only a missing header stops the compiler here, before it prints hundreds of follow-up errors.
#include <compilation stopped: gpuctx needs C++20>
#endif

#include <gpuctx/detail/abi_check.hpp>

/// Marks a symbol that libgpuctx exports. It also gives a type the same identity in all plug-ins, even those
/// built with hidden visibility.
#define GPUCTX_API __attribute__((visibility("default")))
