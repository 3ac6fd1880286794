// Every function of the four libraries that is not simulated, as a weak definition that says so.

#include <fmt/format.h>
#include <string_view>

#include "report.hpp"

namespace {

[[noreturn]] void reportKernelLaunch() {
  gpuctx::sim::reportAndExit("a kernel launch cannot be simulated; cudaLaunchHostFunc can stand in for one");
}

[[noreturn]] void reportMissing(std::string_view name) {
  if (name.starts_with("cudaLaunch") || name.starts_with("cuLaunch")) reportKernelLaunch();
  gpuctx::sim::reportAndExit(fmt::format("{} is not simulated", name));
}

}  // namespace

#define MISSING(name) \
  extern "C" [[gnu::weak]] void name() { reportMissing(#name); }

#include "missing.inc"

// The first call in what nvcc makes of <<<...>>>.
extern "C" void __cudaPushCallConfiguration() {
  reportKernelLaunch();
}  // NOLINT(bugprone-reserved-identifier)
