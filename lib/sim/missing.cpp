// Every function of the four libraries that is not simulated, as a weak definition that says so.

#include <fmt/format.h>
#include <string_view>

#include "report.hpp"

namespace {

[[noreturn]] void reportMissing(std::string_view name) {
  gpuctx::sim::reportAndExit(fmt::format("{} is not simulated", name));
}

}  // namespace

#define MISSING(name) \
  extern "C" [[gnu::weak]] void name() { reportMissing(#name); }

#include "missing.inc"
