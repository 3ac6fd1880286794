#pragma once

#include <string_view>

namespace gpuctx::sim {

/// Prints an error in the program under test. The program continues, but its exit status will not be 0.
void report(std::string_view message);

/// Prints what the simulator cannot do, and ends the process.
[[noreturn]] void reportAndExit(std::string_view message);

}  // namespace gpuctx::sim
