#pragma once

#include <optional>

#include "support/spawn.hpp"

namespace gpuctx::test {

/// Runs a program for two minutes at most, with more environment variables, each "NAME=value".
Outcome runProgram(const Words& command, const Words& environment = {});

/// A program in the build folder.
std::string built(const std::string& path);

/// For a test that needs its own process. In the parent, it runs the current test again in a child, on the
/// simulator if there are options for it, and returns the outcome. In the child, it returns nothing.
std::optional<Outcome> rerun(const Words& simulatorOptions, const Words& environment = {});

/// As `rerun`, and requires that the child passes. True in the parent, which should then return.
bool passesAlone(const Words& simulatorOptions, const Words& environment = {});

/// Add this to the environment of a child that resets a GPU or forks, since objects then leak by design.
inline const Words withoutLeakCheck{"LSAN_OPTIONS=detect_leaks=0"};

}  // namespace gpuctx::test
