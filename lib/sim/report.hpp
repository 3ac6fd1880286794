#pragma once

#include <string_view>

namespace gpuctx::sim {

/// Prints an error in the program under test. The program continues, but its exit status will not be 0.
/// Reports with the same key, by default the message without its addresses, are printed once and counted.
void report(std::string_view message, std::string_view key = {}, long occurrences = 1);

/// Prints what the simulator cannot do, and ends the process.
[[noreturn]] void reportAndExit(std::string_view message);

}  // namespace gpuctx::sim
