#pragma once

#include <vector>

namespace gallery {

/// A small multi-GPU program for the simulator. Each runs in a process of its own, on three GPUs.
struct Program {
  const char* name;
  void (*run)();
  /// The exit status, and a regular expression for the output.
  int status = 0;
  const char* output = "^$";
};

std::vector<Program> buggyPrograms();
std::vector<Program> unsupportedPrograms();
std::vector<Program> correctPrograms();

}  // namespace gallery
