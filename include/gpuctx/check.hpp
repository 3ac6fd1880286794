#pragma once

#include <gpuctx/detail/throw_status.hpp>
#include <gpuctx/error.hpp>

#include <source_location>
#include <string_view>
#include <type_traits>

namespace gpuctx {

/// Throws an Error unless a status of the CUDA runtime, the driver, cuBLAS or cuSPARSE means success.
///
/// It also accepts any other enumeration in which 0 means success, such as `cufftResult`. `doing` names the
/// operation in the error message, for example "planning the FFT".
template <class Code>
  requires std::is_enum_v<Code>
void check(Code status, std::string_view doing = {},
           std::source_location where = std::source_location::current()) {
  if (status != Code{}) [[unlikely]]
    detail::throwStatus(detail::signatureWith<Code>(), static_cast<int>(status), doing, where);
}

}  // namespace gpuctx
