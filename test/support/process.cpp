#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <cstdlib>
#include <filesystem>

namespace gpuctx::test {

Outcome runProgram(const Words& command, const Words& environment) {
  Words words{"timeout", "-s", "KILL", "120", "env"};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  std::array<int, 2> ends{};
  REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  REQUIRE(posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  Outcome outcome{};
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;) {
    outcome.output.append(buffer.data(), count);
  }
  close(ends[0]);
  waitpid(child, &outcome.status, 0);
  outcome.status = WIFEXITED(outcome.status) ? WEXITSTATUS(outcome.status) : 128 + WTERMSIG(outcome.status);
  return outcome;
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
