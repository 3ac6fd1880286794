#pragma once

#include <gpuctx/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gpuctx::detail {

/// Throws the Error for a caller's mistake.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpuctx::detail
