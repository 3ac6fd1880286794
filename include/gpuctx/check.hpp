#pragma once

#include <gpuctx/error.hpp>

#include <source_location>
#include <string_view>
#include <type_traits>
#include <typeinfo>

namespace gpuctx {
namespace detail {
[[noreturn]] GPUCTX_API void throwStatus(const std::type_info& type, int status, std::string_view doing,
                                         std::source_location where);
}

/// Throws an Error unless a status of the CUDA runtime, the driver, cuBLAS or cuSPARSE means success. Any
/// other enumeration in which 0 is success works too, such as cuFFT's. `doing` says what failed: "planning
/// the FFT".
template <class Status>
  requires std::is_enum_v<Status>
void check(Status status, std::string_view doing = {},
           std::source_location where = std::source_location::current()) {
  if (status != Status{}) [[unlikely]]
    detail::throwStatus(typeid(Status), static_cast<int>(status), doing, where);
}

}  // namespace gpuctx
