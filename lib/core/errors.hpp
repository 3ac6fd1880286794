#pragma once

#include <gpuctx/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gpuctx::detail {

/// Throws the Error for a caller's mistake.
template <class... Args>
[[noreturn]] void throwInvalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws the Error for a call that needs a GPU which cannot be had. `gpu` is its id, or -1.
[[noreturn]] inline void throwNoDevice(const std::string& message, int gpu = -1) {
  throw Error(Error::Kind::noDevice, message, Error::Library::gpuctx, 0, gpu);
}

/// Throws the Error for an allocation that failed, with the status that CUDA has for that.
[[noreturn]] inline void throwOutOfMemory(const std::string& message, int gpu = -1) {
  throw Error(Error::Kind::outOfMemory, message, Error::Library::cuda, 2, gpu);
}

/// Does the action. False if it runs out of memory on a GPU.
bool hasMemoryFor(const auto& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::outOfMemory) throw;
    return false;
  }
}

}  // namespace gpuctx::detail
