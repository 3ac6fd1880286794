#pragma once

#include <gpuctx/export.hpp>

#include <source_location>
#include <string_view>

namespace gpuctx::detail {

/// Returns a string that ends in "= NAME]". This gives the name of a type without RTTI, and without the
/// header that declares the type.
template <class Code>
const char* signatureWith() {
  return __PRETTY_FUNCTION__;
}

/// Throws the Error for a failed status, whose type is named by the result of `signatureWith`.
[[noreturn]] GPUCTX_API void throwStatus(const char* signature, int status, std::string_view doing,
                                         std::source_location where);

}  // namespace gpuctx::detail
