// Every function of the four libraries that is not simulated, as a weak definition that says so.

#include <fmt/format.h>
#include <string_view>

#include "report.hpp"

namespace {

[[noreturn]] void lackKernels() {
  gpuctx::sim::refuse("a kernel launch cannot be simulated; cudaLaunchHostFunc can stand in for one");
}

[[noreturn]] void lack(std::string_view name) {
  if (name.starts_with("cudaLaunch") || name.starts_with("cuLaunch")) lackKernels();
  gpuctx::sim::refuse(fmt::format("{} is not simulated", name));
}

}  // namespace

#define MISSING(name) \
  extern "C" [[gnu::weak]] void name() { lack(#name); }

#include "missing.inc"

// The first call in what nvcc makes of <<<...>>>.
extern "C" void __cudaPushCallConfiguration() { lackKernels(); }  // NOLINT(bugprone-reserved-identifier)
