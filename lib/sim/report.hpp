#pragma once

#include <string_view>

namespace gpuctx::sim {

/// Prints a mistake of the program under test. It runs on, but its exit status will not be 0.
void report(std::string_view message);

/// Prints what the simulator cannot do, and ends the process.
[[noreturn]] void refuse(std::string_view message);

}  // namespace gpuctx::sim
