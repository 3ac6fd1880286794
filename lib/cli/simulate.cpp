#include <gpuctx/context.hpp>

#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/commands.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace gpuctx::cli {
namespace {

constexpr int maxContexts = 64;

std::filesystem::path findPreloadFolder(const char* library) {
  const auto here = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const char* relative : {GPUCTX_INSTALLED_SIMULATOR, "../sim"}) {
    if (exists(here / relative / library)) return canonical(here / relative);
  }
  detail::throwInvalid("{} is missing from {}", library,
                       (here / GPUCTX_INSTALLED_SIMULATOR).lexically_normal().string());
}

void prepend(const char* variable, const std::string& entry) {
  const char* old = std::getenv(variable);
  setenv(variable, (old && *old ? entry + ":" + old : entry).c_str(), 1);
}

/// Puts the library before any other preloaded one, so that `--real` also works on top of the simulator.
void preload(const char* library) {
  // LD_PRELOAD cannot hold a path with a space, so it gets the name and the search path gets the folder.
  const std::string folder = findPreloadFolder(library);
  if (folder.find_first_of(":;") != folder.npos)
    detail::throwInvalid("the loader cannot search {}: it has a colon or semicolon", folder);
  prepend("LD_LIBRARY_PATH", folder);
  prepend("LD_PRELOAD", library);
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

void useContexts(const Simulation& simulation) {
  const int count = detail::wholeNumber(simulation.gpus).value_or(0);
  if (count < 1 || count > maxContexts)
    detail::throwInvalid("--gpus is '{}', but with --real takes a count from 1 to {}", simulation.gpus,
                         maxContexts);
  if (const char* slices = std::getenv("GPUCTX_SLICES");
      slices && !detail::listEntries(slices).empty() && !detail::meansOff(slices))
    detail::throwInvalid("GPUCTX_SLICES is set, but the contexts of --real cannot be divided into slices");
  if (GpuContext::instance().deviceCount() == 0)
    detail::throwInvalid("--real needs a GPU, but {}", GpuContext::instance().whyNoDevices());
  preload("libgpuctx-contexts.so");
  setenv("GPUCTX_CONTEXTS", std::to_string(count).c_str(), 1);
  simulation.noPeers ? setenv("GPUCTX_CONTEXTS_NO_P2P", "1", 1) : unsetenv("GPUCTX_CONTEXTS_NO_P2P");
}

void useSimulator(const Simulation& simulation) {
  std::vector<std::string> faults = simulation.faults;
  if (simulation.noPeers) faults.emplace_back("no-p2p");
  preload("libgpuctx-sim.so");
  setenv("GPUCTX_SIM_GPUS", simulation.gpus.c_str(), 1);
  setenv("GPUCTX_SIM_FAULTS", fmt::to_string(fmt::join(faults, ",")).c_str(), 1);
  unsetenv("GPUCTX_CONTEXTS");
}

}  // namespace

void simulate(Simulation simulation) {
  simulation.onRealGpu ? useContexts(simulation) : useSimulator(simulation);
  std::vector<char*> arguments(simulation.command.size() + 1, nullptr);
  std::ranges::transform(simulation.command, arguments.begin(),
                         [](std::string& text) { return text.data(); });
  execvp(arguments[0], arguments.data());
  detail::throwInvalid("cannot run {}: {}", arguments[0], std::strerror(errno));
}

bool isSimulated() { return std::getenv("GPUCTX_SIM_GPUS") != nullptr; }
bool isUsingContexts() { return std::getenv("GPUCTX_CONTEXTS") != nullptr; }

}  // namespace gpuctx::cli
