#pragma once

#include <gpuctx/score.hpp>

#include <optional>
#include <string>
#include <vector>

// The subcommands. Each prints its answer or throws.

namespace gpuctx::cli {

void info(bool json, bool verbose);

struct SplitRequest {
  std::string items;
  std::string weights;
  std::string granularity = "1";
  Score score = Score::fp32;
};
void split(const SplitRequest& request);

struct Simulation {
  std::string gpus = "1";
  bool onRealGpu = false;
  bool noPeers = false;
  std::vector<std::string> faults;
  std::vector<std::string> command;
};
/// Replaces this process with the command.
[[noreturn]] void simulate(Simulation simulation);
bool isSimulated();
/// Whether the GPUs are contexts on one real GPU.
bool isOneGpuAsSeveral();

void demo();

/// Returns the exit status.
int checkNode(bool json, bool onlyActive);

struct PtxRequest {
  std::string source;
  std::string output;
  std::optional<std::string> architecture;
  std::vector<std::string> includeFolders;
  std::vector<std::string> macros;
  std::vector<std::string> instantiate;
  std::vector<std::string> flags;
};
void ptx(const PtxRequest& request);

}  // namespace gpuctx::cli
