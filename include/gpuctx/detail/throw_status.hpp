#pragma once

#include <gpuctx/export.hpp>

#include <source_location>
#include <string_view>

namespace gpuctx::detail {

/// Ends in "= NAME]", which names a type with no need of RTTI or of the header that declares it.
template <class Code>
const char* signatureWith() {
  return __PRETTY_FUNCTION__;
}

[[noreturn]] GPUCTX_API void throwStatus(const char* signature, int status, std::string_view doing,
                                         std::source_location where);

}  // namespace gpuctx::detail
