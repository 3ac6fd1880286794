#include <nlohmann/json.hpp>

#include "support/errors.hpp"
#include "support/process.hpp"

using namespace gpuctx::test;
using Json = nlohmann::json;

namespace {

/// Runs `gpuctx check --json` on the simulator, and returns its report with the exit status added.
Json checkOn(const Words& machine, const std::string& options = "") {
  Words words{built("lib/cli/gpuctx"), "simulate"};
  words.insert(words.end(), machine.begin(), machine.end());
  words.insert(words.end(), {"--", "sh", "-c", "\"$0\" check --json " + options + " 2>/dev/null", words[0]});
  const Outcome outcome =
      runProgram(words, {"-u", "CUDA_VISIBLE_DEVICES", "-u", "GPUCTX_SLICES", "-u", "GPUCTX_P2P"});
  Json report = Json::parse(outcome.output);
  report["status"] = outcome.status;
  return report;
}

Words testsWithResult(const Json& report, const std::string& result) {
  Words names;
  for (const Json& test : report["tests"]) {
    if (test["result"] == result)
      names.push_back(test["device"].dump() + " " + test["test"].get<std::string>());
  }
  return names;
}

}  // namespace

TEST_CASE("check passes a healthy node, uses every link, and times nothing that is simulated",
          "[simulated]") {
  const Json report = checkOn({"--gpus", "10"});
  CHECK(report["status"] == 0);
  CHECK(report["verdict"] == "healthy");
  CHECK(std::ssize(testsWithResult(report, "ok")) == 10L * (7 + 9));
  CHECK(std::ranges::all_of(report["tests"], [](const Json& test) {
    return test["measured"].is_null() && test["note"].is_null();
  }));
  CHECK(report["tests"][1]["score"] > 66e12);

  const Json staged = checkOn({"--gpus", "2", "--no-p2p"});
  CHECK(staged["status"] == 0);
  CHECK_THAT(staged["tests"][7]["note"].get<std::string>(), ContainsSubstring("through the host"));
}

TEST_CASE("check names what is faulty, and continues with the other tests", "[simulated]") {
  const Json links = checkOn({"--gpus", "3", "--fault", "corrupt-p2p:2"});
  CHECK(links["status"] == 1);
  CHECK(testsWithResult(links, "faulty") == Words{"0 to GPU 2", "1 to GPU 2", "2 to GPU 0", "2 to GPU 1"});
  CHECK(testsWithResult(checkOn({"--gpus", "3", "--fault", "corrupt-pool:2"}), "faulty") ==
        Words{"0 to GPU 2", "1 to GPU 2"});
  for (const char* fault : {"prohibited:1", "busy:1", "fail:1:cublasCreate"}) {
    const Json report = checkOn({"--gpus", "2", "--fault", fault});
    CHECK(report["verdict"] == "faulty");
    CHECK(testsWithResult(report, "faulty") == Words{"1 start"});
    CHECK(testsWithResult(report, "ok").size() == 7);
    CHECK(checkOn({"--gpus", "2", "--fault", fault}, "--active 0")["status"] == 0);
  }
  CHECK(testsWithResult(checkOn({"--fault", "fail:0:cusparseSpMV"}), "faulty") == Words{"0 cuSPARSE"});
  CHECK_THAT(checkOn({"--gpus", "2", "--fault", "bad-access:1"})["reason"].get<std::string>(),
             Catch::Matchers::StartsWith("GPU 1") && ContainsSubstring("fatal"));
  const Json none = checkOn({"--fault", "no-driver"});
  CHECK(none["status"] == 1);
  CHECK(checkOn({"--fault", "no-driver"}, "--active 0-2")["status"] == 1);
  CHECK(none["reason"] == "no GPU: no NVIDIA driver is installed");
}

TEST_CASE("check shows its progress, and ends with a verdict", "[simulated]") {
  const std::string command = built("lib/cli/gpuctx");
  const Outcome outcome =
      runProgram({command, "simulate", "--", command, "check"}, {"-u", "CUDA_VISIBLE_DEVICES"});
  CHECK_THAT(outcome.output, ContainsSubstring("100%"));
  CHECK(outcome.output.ends_with("\nVerdict: healthy\n"));
}
