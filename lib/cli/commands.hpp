#pragma once

#include <gpuctx/ptx.hpp>
#include <gpuctx/score.hpp>

#include <optional>
#include <string>
#include <vector>

// The subcommands. Each prints its result or throws.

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
/// Whether this process runs on the simulator.
bool isSimulated();
/// Whether this process runs under `simulate --real`, so that its GPUs are contexts on one GPU.
bool isUsingContexts();

void demo();

/// Tests all GPUs or the active ones, and returns the exit status.
int checkNode(bool json, bool onlyActive);

struct PtxRequest {
  std::string source;
  std::optional<std::string> architecture;
  std::vector<std::string> macros;
  jit::PtxOptions options;
};
void ptx(PtxRequest request);

}  // namespace gpuctx::cli
