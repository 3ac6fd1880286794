// For any input, each parser gives a result or an error that names the cause. The sanitizers run these too.

#include <random>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

std::string jumbleOf(const Words& pieces, std::mt19937& random) {
  std::string text;
  for (auto count = random() % 7; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

const Words numbers{"0",   "1",  "2",    "16", "007",  "2147483648", "9223372036854775808",
                    "1e9", "1E", "_000", ",",  ",",    "-",          "+",
                    ".",   " ",  "\t",   "é",  "\xff", "{}",         "nan"};

Outcome typed(const Words& arguments, const Words& environment = {}) {
  Words words{built("lib/cli/gpuctx")};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return runProgram(words, environment);
}

void checkEndsWell(const Outcome& outcome) {
  CAPTURE(outcome.status, outcome.output);
  CHECK((outcome.status == 0 || (outcome.status < 128 && outcome.output.starts_with("gpuctx"))));
}

}  // namespace

TEST_CASE("any list of GPUs selects some, or is rejected and changes nothing", "[any]") {
  GpuContext& gpus = allGpus();
  Words pieces = numbers;
  pieces.insert(pieces.end(), {"all", "ALL", "GPU-", "mig-", "a", std::string(1, '\0')});
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const std::vector<int> before = gpus.activeGPUs();
    try {
      gpus.setActiveGPUs(jumbleOf(pieces, random));
      REQUIRE(!gpus.activeGPUs().empty());
      ++accepted;
    } catch (const Error&) {
      REQUIRE(gpus.activeGPUs() == before);
    }
  }
  CHECK(accepted > 10);
}

TEST_CASE("any count, weights, slices or faults give a result or a message", "[simulated]") {
  std::mt19937 random(2);
  const std::string self = built("lib/cli/gpuctx");
  for (int trial = 0; trial < 12; ++trial) {
    const std::string text = jumbleOf(numbers, random);
    CAPTURE(text);
    checkEndsWell(typed({"split", "--weights", "1,2", "--", text + "1"}));
    checkEndsWell(typed({"split", "10", "--weights", "1" + text}));
    checkEndsWell(typed({"simulate", "--", self, "info"}, {"GPUCTX_SLICES=" + text}));
    checkEndsWell(typed({"simulate", "--gpus", "1" + text, "--fault", "busy:" + text, "--", "true"}));
  }
}

TEST_CASE("the command ignores letter case, and rejects values that exceed a limit", "[simulated]") {
  CHECK(typed({"SPLIT", " 1_000 ", "--Weights", " 1, 1,"}).output ==
        typed({"split", "1e3", "--weights", "1,1"}).output);
  CHECK_THAT(typed({"simulate", "--gpus", "2000000000", "--", "true"}).output,
             ContainsSubstring("limit of 64"));
  std::string slices;
  for (int i = 0; i < 30'000; ++i) slices += "8,";
  CHECK_THAT(typed({"simulate", "--", built("lib/cli/gpuctx"), "info"}, {"GPUCTX_SLICES=" + slices}).output,
             ContainsSubstring("has only 132"));
}
