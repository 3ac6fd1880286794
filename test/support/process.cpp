#include "support/process.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <cstdlib>
#include <filesystem>

namespace gpuctx::test {

Outcome runProgram(const Words& command, const Words& environment) {
  Words words{"timeout", "-s", "KILL", "120", "env"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());
  return spawn(words);
}

std::string built(const std::string& path) { return GPUCTX_BUILD_DIR "/" + path; }

std::optional<Outcome> rerun(const Words& simulatorOptions, const Words& environment) {
  if (std::getenv("GPUCTX_TEST_CHILD")) return std::nullopt;
  Words command;
  Words variables{"GPUCTX_TEST_CHILD=1"};
  if (!simulatorOptions.empty()) {
    command = {built("lib/cli/gpuctx"), "simulate"};
    command.insert(command.end(), simulatorOptions.begin(), simulatorOptions.end());
    command.emplace_back("--");
    variables.insert(variables.begin(),
                     {"-u", "CUDA_VISIBLE_DEVICES", "-u", "GPUCTX_SLICES", "-u", "GPUCTX_P2P"});
  }
  variables.insert(variables.end(), environment.begin(), environment.end());
  std::string name;
  for (const char c : Catch::getResultCapture().getCurrentTestName())
    name += c == ',' ? "\\," : std::string(1, c);
  command.insert(command.end(), {std::filesystem::read_symlink("/proc/self/exe"), name});
  return runProgram(command, variables);
}

bool passesAlone(const Words& simulatorOptions, const Words& environment) {
  const auto outcome = rerun(simulatorOptions, environment);
  if (!outcome) return false;
  if (outcome->status == 77) SKIP(outcome->output);
  INFO(outcome->output);
  REQUIRE(outcome->status == 0);
  return true;
}

}  // namespace gpuctx::test
