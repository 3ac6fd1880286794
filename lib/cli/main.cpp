#include <gpuctx/version.h>
#include <gpuctx/context.hpp>

#include <sysexits.h>
#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "cli/commands.hpp"

namespace {

/// Returns the first argument that is "--", or that is neither an option of the command nor an option's
/// value.
char** endOfOptions(CLI::App& command, char** next, char** end) {
  for (; next != end && **next == '-' && *next != std::string_view("--"); ++next) {
    const CLI::Option* option = command.get_option_no_throw(*next);
    if (option && option->get_items_expected_min() > 0 && next + 1 != end) ++next;
  }
  return next;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace gpuctx;
  using namespace std::string_view_literals;
  CLI::App app("gpuctx: inspect, test and simulate the GPUs of a node, and split work over them");
  app.set_version_flag("--version", GPUCTX_VERSION_STRING);
  app.require_subcommand(1);
  app.ignore_case();
  app.option_defaults()->ignore_case();

  std::string active;
  const auto addActive = [&](CLI::App* command) {
    return command->add_option("--active", active, "The GPUs to use: all, or a list such as 0,2-3");
  };

  bool json = false;
  bool verbose = false;
  CLI::App* info = app.add_subcommand("info", "List the devices, their scores and their peer links");
  info->add_flag("--json", json, "Print JSON");
  info->add_flag("-v,--verbose", verbose, "Add each device's sizes and limits");
  addActive(info);

  CLI::App* check =
      app.add_subcommand("check", "Test and time each GPU and each link; exits 0, 1 if faulty, or 2 if slow");
  check->add_flag("--json", json, "Print JSON");
  addActive(check);

  cli::SplitRequest request;
  const std::map<std::string, Score> scores{
      {"fp32", Score::fp32}, {"fp64", Score::fp64}, {"bandwidth", Score::bandwidth}};
  std::string score = "fp32";
  CLI::App* split = app.add_subcommand("split", "Show how N items would be divided");
  split->add_option("N", request.items, "The number of items")->required();
  CLI::Option* weights =
      split->add_option("--weights", request.weights, "Weights such as 2,1,1, instead of this node's GPUs");
  split->add_option("--granularity", request.granularity, "Every boundary is a multiple of this");
  split->add_option("--score", score, "What limits the job's speed")
      ->transform(CLI::IsMember(scores, CLI::ignore_case))
      ->excludes(weights);
  addActive(split)->excludes(weights);

  cli::Simulation simulation;
  CLI::App* simulate = app.add_subcommand(
      "simulate", "Run a program on simulated GPUs: gpuctx simulate --gpus 4 -- ./program");
  simulate->add_option("--gpus", simulation.gpus, "A count of H100s, or models such as h100,a100,v100,t4");
  CLI::Option* real = simulate->add_flag("--real", simulation.onRealGpu,
                                         "Present one real GPU as that many, each with its own CUDA context");
  simulate->add_flag("--no-p2p", simulation.noPeers, "Disable peer-to-peer access");
  simulate
      ->add_option("--fault", simulation.faults,
                   "A fault to inject, such as busy:1, prohibited:0 or corrupt-p2p:2")
      ->allow_extra_args(false)
      ->excludes(real);
  simulate->allow_extras();

  CLI::App* demo =
      app.add_subcommand("demo", "Run and verify a dense and a sparse matrix product on the active GPUs");
  addActive(demo);

#if GPUCTX_HAS_JIT
  cli::PtxRequest compilation;
  CLI::App* ptx = app.add_subcommand("ptx", "Compile FILE.cu to FILE.ptx, unless that is up to date");
  ptx->add_option("FILE", compilation.source, "The CUDA source file")->required();
  ptx->add_option("-o,--output", compilation.options.output, "The file to write");
  ptx->add_option("--arch", compilation.architecture,
                  "A compute capability such as 9.0 or sm_90; by default that of the oldest GPU");
  const auto addRepeated = [&](const char* name, auto& values, const char* help) {
    ptx->add_option(name, values, help)->allow_extra_args(false)->ignore_case(false);
  };
  addRepeated("-I", compilation.options.compile.includeFolders, "A folder of headers");
  addRepeated("-D", compilation.macros, "A macro, as NAME or NAME=VALUE");
  addRepeated("--instantiate", compilation.options.compile.instantiate,
              "A kernel template, such as 'scale<float>'");
  addRepeated("--flag", compilation.options.compile.flags,
              "An option for NVRTC, as in --flag=--use_fast_math");
#endif

  std::string topic;
  CLI::App* help = app.add_subcommand("help", "Describe all commands, or one");
  help->add_option("COMMAND", topic, "A command, such as simulate");

  // The simulated program's arguments bypass the parser, which would take "[a,b]" for a list.
  char** const end = argv + argc;
  char** const program =
      argc > 1 && simulate->check_name(argv[1]) ? endOfOptions(*simulate, argv + 2, end) : end;
  if (program != end) simulation.command.assign(program + (*program == "--"sv ? 1 : 0), end);
  CLI11_PARSE(app, static_cast<int>(program - argv), argv);
  try {
    if (*help) {
      app.clear();  // Otherwise CLI11 describes the help command itself.
      const auto found = app.get_subcommands([&](CLI::App* each) { return each->check_name(topic); });
      if (!topic.empty() && found.empty()) throw std::invalid_argument("there is no command " + topic);
      std::cout << (topic.empty() ? app.help() : found.front()->help(app.get_name()));
      return 0;
    }
    const CLI::Option* chosen = app.get_subcommands().front()->get_option_no_throw("--active");
    const bool hasActive = chosen && chosen->count() > 0;
    // On a node with no GPU, check must report that instead of rejecting the list.
    if (hasActive && (!*check || GpuContext::instance().deviceCount() > 0))
      GpuContext::instance().setActiveGPUs(active);
    const int status = *check ? cli::checkNode(json, hasActive) : 0;
#if GPUCTX_HAS_JIT
    if (*ptx) cli::ptx(compilation);
#endif
    if (*info) cli::info(json, verbose);
    if (*demo) cli::demo();
    if (*split) {
      if (weights->count() > 0 && request.weights.empty()) throw std::invalid_argument("--weights is empty");
      request.score = scores.at(score);
      cli::split(request);
    }
    if (*simulate) {
      if (simulation.command.empty()) throw std::invalid_argument("simulate needs a program to run");
      if (simulate->remaining_size() > 0)
        throw std::invalid_argument("simulate has no option " + simulate->remaining()[0]);
      cli::simulate(simulation);
    }
    if (!std::cout.flush() || std::fflush(stdout) != 0)
      throw std::runtime_error("the output could not be written");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "gpuctx: " << error.what() << '\n';
    // For check, status 1 means a faulty node, so an error that concerns no GPU gets another status.
    const auto* gpuctxError = dynamic_cast<const gpuctx::Error*>(&error);
    return *check && (!gpuctxError || gpuctxError->gpu() < 0) ? EX_USAGE : 1;
  }
}
