// The health check: which probes to run, how to rate their results, and the report.

#include <gpuctx/context.hpp>
#include <gpuctx/progress_bar.hpp>

#include <algorithm>
#include <array>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/probes.hpp"
#include "core/tuning.hpp"

namespace gpuctx::cli {
namespace {

using namespace detail::tuning;

enum class Verdict { healthy, slow, faulty };
constexpr std::array verdictNames{"healthy", "slow", "faulty"};
constexpr std::array exitStatuses{0, 2, 1};

struct Test {
  std::string name;
  Device* device;
  std::function<double()> probe;
  std::string unit = {};
  std::optional<Score> score = {};
  Device* peer = nullptr;

  double rate = 0;
  Verdict verdict = Verdict::healthy;
  bool skipped = false;
  bool fatal = false;
  std::string note = {};

  double expectedRate() const { return score ? device->score(*score) : 0; }
  bool isLink() const { return unit == "B/s" && !score; }
};

std::vector<Test> planTests(const DeviceList& devices) {
  std::vector<Test> tests;
  std::vector<Device*> onePerGpu;
  for (Device& device : devices) {
    tests.insert(
        tests.end(),
        {{"start", &device, [&] { return probeStart(device); }},
         {"cuBLAS float", &device, [&] { return probeDense(device, Score::fp32); }, "FLOP/s", Score::fp32},
         {"cuBLAS double", &device, [&] { return probeDense(device, Score::fp64); }, "FLOP/s", Score::fp64},
         {"cuSPARSE", &device, [&] { return probeSparse(device); }},
         {"memory", &device, [&] { return probeMemory(device); }, "B/s", Score::bandwidth}});
    // Slices share their GPU's links, so those are tested once.
    if (std::ranges::contains(onePerGpu, device.ordinal(), &Device::ordinal)) continue;
    onePerGpu.push_back(&device);
    tests.push_back({"from host", &device, [&] { return probeHostLink(device, true); }, "B/s"});
    tests.push_back({"to host", &device, [&] { return probeHostLink(device, false); }, "B/s"});
  }
  for (Device* from : onePerGpu) {
    for (Device* to : onePerGpu) {
      if (from == to) continue;
      tests.push_back({fmt::format("to GPU {}", to->id()),
                       from,
                       [=] { return probePeerLink(*from, *to); },
                       "B/s",
                       {},
                       to});
    }
  }
  return tests;
}

void runTest(Test& test, const std::vector<Test>& all) {
  test.skipped = std::ranges::any_of(all, [&](const Test& other) {
    return other.fatal || (other.verdict == Verdict::faulty && other.name == "start" &&
                           (other.device == test.device || other.device == test.peer));
  });
  if (test.skipped) return;
  try {
    test.rate = test.probe();
    if (!test.peer) return;
    if (const PeerLink link = test.device->peer(*test.peer); !link.direct())
      test.note = "through the host, because " + link.reason;
    // A GPU can have a limited number of peers enabled at once. Releasing a device disables its peer access.
    test.device->release();
    test.peer->release();
  } catch (const Error& error) {
    test.verdict = Verdict::faulty;
    test.note = error.what();
    test.fatal = error.fatal();
  }
}

void checkSpeed(Test& test, const std::vector<Test>& all) {
  if (test.rate == 0) return;
  if (test.score && !test.device->scoreIsEstimate(*test.score) &&
      test.rate < checkMinFractionOfScore * test.expectedRate())
    test.note =
        fmt::format("under {:.0f}% of its score; is another job using it?", 100 * checkMinFractionOfScore);
  else if (test.isLink() && !test.peer && std::ranges::any_of(all, [&](const Test& other) {
             return other.name == test.name && other.device->name() == test.device->name() &&
                    test.rate < checkMinFractionOfBestLink * other.rate;
           }))
    test.note =
        fmt::format("under {:.0f}% of the rate of an identical GPU", 100 * checkMinFractionOfBestLink);
  else if (test.isLink() && test.note.empty() && test.rate < checkMinLinkBytesPerSecond)
    test.note =
        fmt::format("under {:.0f} GB/s; is the link using all its lanes?", checkMinLinkBytesPerSecond / 1e9);
  else
    return;
  test.verdict = Verdict::slow;
}

std::string resultOf(const Test& test) {
  return test.skipped                       ? "skipped"
         : test.verdict == Verdict::healthy ? "ok"
                                            : verdictNames[static_cast<int>(test.verdict)];
}

void printTable(const std::vector<Test>& tests) {
  const auto rate = [](double value, const std::string& unit) {
    if (value == 0) return std::string();
    return unit == "B/s" ? fmt::format("{:.1f} GB/s", value / 1e9)
                         : fmt::format("{:.2f} TFLOP/s", value / 1e12);
  };
  for (int previous = -1; const Test& test : tests) {
    if (std::exchange(previous, test.device->id()) != test.device->id()) {
      fmt::print("\nGPU {}: {}\n  {:<14}{:>15}{:>15}{:>6}  Result\n", test.device->id(), test.device->name(),
                 "Test", "Measured", "Score", "");
    }
    const bool both = test.rate > 0 && test.score;
    fmt::print("  {:<14}{:>15}{:>15}{:>6}  {}{}{}\n", test.name, rate(test.rate, test.unit),
               (test.score && test.device->scoreIsEstimate(*test.score) ? "~" : "") +
                   rate(test.expectedRate(), test.unit),
               both ? fmt::format("{:.0f}%", 100 * test.rate / test.expectedRate()) : "", resultOf(test),
               test.note.empty() ? "" : ": ", test.note);
  }
}

Json jsonOf(const Test& test) {
  const auto number = [](double value) { return value > 0 ? Json(value) : Json(); };
  return {{"device", test.device->id()},
          {"uuid", test.device->uuid()},
          {"test", test.name},
          {"peer", test.peer ? Json(test.peer->id()) : Json()},
          {"result", resultOf(test)},
          {"measured", number(test.rate)},
          {"score", number(test.expectedRate())},
          {"unit", orNull(test.unit)},
          {"note", orNull(test.note)}};
}

}  // namespace

int checkNode(bool json, bool onlyActive) {
  GpuContext& gpus = GpuContext::instance();
  std::vector<Test> tests = planTests(onlyActive ? gpus.activeDevices() : gpus.devices());
  const auto progress = progressBar("Checking");
  for (Index done = 0; Test& test : tests) {
    runTest(test, tests);
    progress(++done, std::ssize(tests));
  }
  for (Test& test : tests) checkSpeed(test, tests);

  // This finds the first test with the worst verdict, since one fault can make later tests fail.
  const auto worst = std::ranges::max_element(tests, {}, &Test::verdict);
  const auto verdict = static_cast<int>(tests.empty() ? Verdict::faulty : worst->verdict);
  const std::string reason =
      tests.empty()  ? "no GPU: " + gpus.whyNoDevices()
      : verdict == 0 ? ""
                     : fmt::format("GPU {}, {}: {}", worst->device->id(), worst->name, worst->note);
  std::ranges::stable_sort(tests, {}, [](const Test& test) { return test.device->id(); });
  if (json) {
    Json list = Json::array();
    for (const Test& test : tests) list.push_back(jsonOf(test));
    print({{"verdict", verdictNames[verdict]},
           {"reason", orNull(reason)},
           {"simulated", isSimulated()},
           {"tests", list}});
  } else {
    printTable(tests);
    if (isUsingContexts())
      fmt::print("\nThe GPUs are contexts on one real GPU, with no real link between them.");
    if (isSimulated()) fmt::print("\nThe GPUs are simulated, so nothing was timed.");
    fmt::print("\nVerdict: {}{}{}\n", verdictNames[verdict], reason.empty() ? "" : "; ", reason);
  }
  return exitStatuses[verdict];
}

}  // namespace gpuctx::cli
