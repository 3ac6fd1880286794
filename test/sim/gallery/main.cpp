// usage: gpuctx simulate --gpus h100,a100,t4 -- gallery-optimized [NAME]
// With a name, runs that program. Without, runs each as a child, and checks its output and its exit status.

#include <regex.h>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "program.hpp"
#include "support/spawn.hpp"

namespace {

bool matches(const std::string& text, const char* pattern) {
  regex_t expression{};
  if (regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) != 0) return false;
  const bool found = regexec(&expression, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&expression);
  return found;
}

bool behavesAsExpected(const gallery::Program& program) {
  // A correct program keeps the default, which a loaded machine does not exceed.
  program.status == 0 ? unsetenv("GPUCTX_SIM_DEADLOCK_SECONDS")
                      : setenv("GPUCTX_SIM_DEADLOCK_SECONDS", "0.3", 1);
  const auto [status, output] = gpuctx::test::spawn({"/proc/self/exe", program.name});
  const bool passed = status == program.status && matches(output, program.output);
  std::printf("%s: %s\n%s", passed ? "passed" : "FAILED", program.name, output.c_str());
  if (!passed)
    std::printf("its status is %d; expected %d and /%s/\n", status, program.status, program.output);
  return passed;
}

}  // namespace

int main(int argc, char** argv) {
  int failures = 0;
  for (const auto& programs :
       {gallery::buggyPrograms(), gallery::unsupportedPrograms(), gallery::correctPrograms()}) {
    for (const gallery::Program& program : programs) {
      if (argc == 1) {
        failures += behavesAsExpected(program) ? 0 : 1;
      } else if (std::string_view(argv[1]) == program.name) {
        program.run();
        return 0;
      }
    }
  }
  if (argc > 1) std::printf("there is no program '%s'\n", argv[1]);
  return argc > 1 || failures > 0;
}
