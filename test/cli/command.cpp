#include <nlohmann/json.hpp>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

using namespace gpuctx::test;

namespace {

const std::string command = built("lib/cli/gpuctx");

/// Runs the command with `arguments`, on the simulator that the options in `machine` describe.
Outcome runSimulated(const Words& machine, const Words& arguments, const Words& environment = {}) {
  Words words{command, "simulate"};
  words.insert(words.end(), machine.begin(), machine.end());
  words.insert(words.end(), {"--", command});
  words.insert(words.end(), arguments.begin(), arguments.end());
  Words variables{"-u", "CUDA_VISIBLE_DEVICES", "-u", "GPUCTX_SLICES", "-u", "GPUCTX_P2P"};
  variables.insert(variables.end(), environment.begin(), environment.end());
  return runProgram(words, variables);
}

void checkPrints(const Outcome& outcome, const std::string& text) {
  CHECK_THAT(outcome.output, ContainsSubstring(text));
  CHECK(outcome.status == 0);
}

void checkFails(const Outcome& outcome, const std::string& text) {
  CHECK_THAT(outcome.output, ContainsSubstring(text));
  CHECK(outcome.status > 0);
  CHECK(outcome.status < 128);
}

}  // namespace

TEST_CASE("info shows the devices, their links and the active set", "[simulated]") {
  const Outcome outcome =
      runSimulated({"--gpus", "H100, a100,t4,", "--no-p2p", "--fault", "prohibited:2"}, {"info", "-v"});
  for (const char* text :
       {"NVIDIA A100-SXM4-80GB   8.0   108   80.0 GiB          19.5           9.7     2039", "  0  =  s  s",
        "the hardware has no link", "GPU 2 cannot be used", "Active: 0,1\n", "Warp size"}) {
    checkPrints(outcome, text);
  }
  checkPrints(runSimulated({"--gpus", "0"}, {"info"}), "No GPU: CUDA shows no GPU");
  checkPrints(runSimulated({"--fault", "no-driver"}, {"info"}), "No GPU: no NVIDIA driver");
  checkFails(runSimulated({}, {"info"}, {"GPUCTX_P2P=maybe"}), "GPUCTX_P2P is 'maybe'");
}

TEST_CASE("info --json reports the same facts, and escapes text that comes from the user", "[simulated]") {
  const auto json =
      nlohmann::json::parse(runSimulated({"--gpus", "3"}, {"info", "--json", "--active", "2,0"}).output);
  CHECK(json["active"] == std::vector{2, 0});
  CHECK(json["devices"][1]["sms"] == 132);
  CHECK(json["devices"][1]["peers"][0]["state"] == "possible");
  CHECK(json["devices"][1]["scores"]["fp32"]["peak"] > 66e12);
  const auto none =
      nlohmann::json::parse(runSimulated({}, {"info", "--json"}, {"CUDA_VISIBLE_DEVICES=\"\\\xff"}).output);
  CHECK(none["devices"].empty());
  CHECK_THAT(none["whyNoDevices"].get<std::string>(), ContainsSubstring("'\"\\"));
}

TEST_CASE("split accepts counts with separators and exponents", "[simulated]") {
  const auto split = [](const std::string& n, const std::string& weights) {
    return runProgram({command, "split", "--weights", weights, "--", n});
  };
  for (const char* n : {"3000000", "3_000_000", "3,000,000", "3e6", "0.3E7", " 3000000 "}) {
    checkPrints(split(n, "2, 1,"), "  1  2000000  3000000  1000000   33.3%");
  }
  checkPrints(split("9223372036854775807", "1"), "9223372036854775807  100.0%");
  for (const std::string n : {"-1", "1.5", "3.000", "1,5", "1e19", "9223372036854775808", "many", "1.25e1"}) {
    checkFails(split(n, "1"), "N is '" + n + "'");
  }
  checkFails(split("9", "1,x"), "--weights has 'x'");
  checkFails(split("9", "1,-1"), "weight 1 is -1");
  checkFails(split("9", "0,0"), "all 2 weights are 0");
  checkPrints(runSimulated({"--gpus", "rtx4090,h100"}, {"split", "1000", "--score", "FP64"}),
              "  0      0     37     37");
  checkFails(runSimulated({"--gpus", "0"}, {"split", "1000"}), "a GPU is needed");
}

TEST_CASE("simulate passes on the program's arguments and status, and names a bad option", "[simulated]") {
  const Outcome outcome = runProgram({command, "simulate", "--", "sh", "-c", "printf '%s|' \"$@\"; exit 3",
                                      "sh", "--gpus $a 'b'", "[c,d]", "", "--"});
  CHECK(outcome.output == "--gpus $a 'b'|[c,d]||--|");
  CHECK(outcome.status == 3);
  checkFails(runSimulated({"--gpus", "h101"}, {"info"}), "--gpus has 'h101'");
  checkFails(runSimulated({"--gpus", "100000000"}, {"info"}), "limit of 64");
  checkFails(runSimulated({"--fault", "sleepy:0"}, {"info"}), "--fault has 'sleepy:0'");
  checkFails(runSimulated({"--fault", "busy:4"}, {"info"}), "names GPU 4, but there are only 1");
  checkFails(runSimulated({"--fault", "fail:0:cublasCreat"}, {"info"}), "no such call");
  CHECK(runSimulated({}, {"check", "--active", "7"}).status == 64);
  checkFails(runProgram({command, "simulate", "--gpus", "2"}), "needs a program");
  checkFails(runProgram({command, "simulate", "--gups", "--", "true"}), "no option --gups");
  checkFails(runProgram({command, "simulate", "--", "./absent"}), "cannot run ./absent");
}

TEST_CASE("the command has help, and accepts options in any case and the usual words for off",
          "[simulated]") {
  checkPrints(runProgram({command, "help"}), "simulate");
  checkPrints(runProgram({command, "help", "split"}), "--granularity");
  checkFails(runProgram({command, "help", "splat"}), "no command splat");
  checkPrints(runProgram({command, "simulate", "--GPUS", "h200", "--no-p2p", "--fault=busy:0", command,
                          "info", "--json"}),
              "NVIDIA H200");
  checkPrints(runProgram({command, "simulate", "echo", "--", "--gpus"}), "-- --gpus");
  for (const std::string off : {"0", "off", " OFF ", "none", ""})
    checkPrints(runSimulated({}, {"split", "10"}, {"GPUCTX_SLICES=" + off}), "100.0%");
}

TEST_CASE("--real shows one GPU as several, and names what it cannot do", "[simulated]") {
  const auto real = [](const Words& words, const Words& environment = {}) {
    Words arguments{"simulate", "--real"};
    arguments.insert(arguments.end(), words.begin(), words.end());
    return runSimulated({"--gpus", "a100,t4"}, arguments, environment);
  };
  const Outcome linked = real({"--gpus", "3", command, "info"});
  checkPrints(linked, "A100-SXM4-80GB (context 2)");
  checkPrints(linked, "=  p  p");
  checkPrints(real({"--gpus", "3", "--no-p2p", command, "info"}), "=  s  s");
  checkFails(real({"--gpus", "h100,t4", "true"}), "takes a count from 1 to 64");
  checkFails(real({"--fault", "busy:0", "true"}), "excludes");
  checkFails(real({"true"}, {"GPUCTX_SLICES=8,8"}), "cannot be divided into slices");
  checkFails(runSimulated({"--gpus", "0"}, {"simulate", "--real", "true"}), "--real needs a GPU");
}

TEST_CASE("the demo checks both products on simulated GPUs, and prints no times", "[simulated]") {
  const Outcome outcome = runSimulated({"--gpus", "h100,a100,v100,t4"}, {"demo"});
  checkPrints(outcome, "Tesla T4");
  CHECK(outcome.output.find("Checked against") != outcome.output.rfind("Checked against"));
  CHECK_THAT(outcome.output, !ContainsSubstring(" us\n"));
  checkFails(runSimulated({"--gpus", "0"}, {"demo"}), "a GPU is needed");
}

TEST_CASE("the command works through a symbolic link", "[simulated]") {
  const Folder folder;
  fs::create_symlink(command, folder / "linked");
  checkPrints(runProgram({folder / "linked", "simulate", "--", folder / "linked", "check"}), "healthy");
}
