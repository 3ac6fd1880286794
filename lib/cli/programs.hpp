#pragma once

#include <unistd.h>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "core/errors.hpp"

namespace gpuctx::cli {

inline std::filesystem::path ownFolder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

/// Replaces this process with a program.
[[noreturn]] inline void become(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1, nullptr);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  execvp(arguments[0], arguments.data());
  detail::throwInvalid("cannot run {}: {}", command[0], std::strerror(errno));
}

}  // namespace gpuctx::cli
