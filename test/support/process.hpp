#pragma once

#include <optional>

#include "support/spawn.hpp"

namespace gpuctx::test {

/// Runs a program for two minutes at most, with more environment variables, each "NAME=value".
Outcome runProgram(const Words& command, const Words& environment = {});

/// A program in the build folder.
std::string built(const std::string& path);

/// For a test that needs a process of its own. In the parent, runs the present test again as a child, on the
/// simulator with these options unless there are none, and returns how that went. In the child, returns
/// nothing.
std::optional<Outcome> rerun(const Words& simulatorOptions, const Words& environment = {});

/// As `rerun`, and requires that the child passes. True in the parent, which should then return.
bool passesAlone(const Words& simulatorOptions, const Words& environment = {});

/// For the environment of a child that resets a GPU or forks, after which objects are dropped by design.
inline const Words withoutLeakCheck{"LSAN_OPTIONS=detect_leaks=0"};

}  // namespace gpuctx::test
