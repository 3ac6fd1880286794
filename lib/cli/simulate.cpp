#include <cstdlib>
#include <filesystem>

#include "cli/commands.hpp"
#include "cli/programs.hpp"
#include "core/reject.hpp"

namespace gpuctx::cli {
namespace {

constexpr const char* library = "libgpuctx-sim.so";

std::filesystem::path simulatorFolder() {
  const auto here = ownFolder();
  for (const char* relative : {GPUCTX_INSTALLED_SIMULATOR, "../sim"}) {
    if (exists(here / relative / library)) return canonical(here / relative);
  }
  detail::reject("the simulator is missing from {}",
                 (here / GPUCTX_INSTALLED_SIMULATOR).lexically_normal().string());
}

void append(const char* variable, const std::string& entry) {
  const char* old = std::getenv(variable);
  setenv(variable, (old && *old ? old + (":" + entry) : entry).c_str(), 1);
}

}  // namespace

void simulate(const Simulation& simulation) {
  // LD_PRELOAD cannot hold a path with a space, so it gets the name and the search path gets the folder.
  const std::string folder = simulatorFolder();
  if (folder.find_first_of(":;") != folder.npos)
    detail::reject("the loader cannot search {}: it has a colon or semicolon", folder);
  append("LD_LIBRARY_PATH", folder);
  append("LD_PRELOAD", library);
  append("ASAN_OPTIONS", "verify_asan_link_order=0");
  setenv("GPUCTX_SIM_GPUS", simulation.gpus.c_str(), 1);
  setenv("GPUCTX_SIM_FAULTS", fmt::to_string(fmt::join(simulation.faults, ",")).c_str(), 1);

  become(simulation.command);
}

bool isSimulated() { return std::getenv("GPUCTX_SIM_GPUS") != nullptr; }

}  // namespace gpuctx::cli
