// The simulator fails each CUDA call that a feature makes, one at a time.

#include "support/data.hpp"
#include "trust/features.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Returns true for a call that frees a resource. If such a call fails, the leak is unavoidable.
bool givesBack(const std::string& call) {
  return std::ranges::any_of(std::array{"Destroy", "Free", "Unregister", "Disable"},
                             [&](const char* verb) { return call.contains(verb); });
}

/// Returns the name of the call that failed, or an empty string if the feature makes fewer calls. With
/// `cold`, there is a shutdown before and after the feature.
std::string failOneCall(const Feature& feature, int call, bool cold) {
  GpuContext& gpus = allGpus();
  if (call % 2 == 0) gpus.device(gpus.deviceCount() - 1).makeCurrent();
  CUcontext callers = currentContext();
  setFaults("fail-call:" + std::to_string(call));
  bool right = true;
  try {
    right = feature.isRight();
    if (cold) gpus.shutdown();
  } catch (const Error& error) {
    right = !error.fatal();
  }
  std::string failed = failedCall();
  setFaults("");
  CAPTURE(feature.name, call, failed, cold);
  CHECK(right);
  CHECK(currentContext() == callers);
  bool worksAgain = false;
  CHECK_NOTHROW(worksAgain = feature.isRight());
  CHECK(worksAgain);
  return failed;
}

void sweep(bool cold, int stride, std::string_view only = {}) {
  for (const Feature& feature : features()) {
    if (!only.empty() && feature.name != only) continue;
    allGpus().shutdown();
    auto before = liveObjects();
    if (!cold) REQUIRE(feature.isRight());
    int call = 1;
    for (long excused = 0; true; call += stride) {
      const std::string failed = failOneCall(feature, call, cold);
      excused += givesBack(failed) ? 1 : 0;
      if (!cold && !failed.empty()) continue;
      GpuContext::instance().shutdown();
      CAPTURE(feature.name, call, failed, cold);
      CHECK(liveObjects() <= std::exchange(before, liveObjects()) + std::exchange(excused, 0));
      if (failed.empty()) break;
    }
    CHECK(call > 10);
  }
}

}  // namespace

TEST_CASE(
    "whichever call fails, a feature gives an error or the right result, leaks nothing, and works again",
    "[failures]") {
  sweep(false, 1);
}

TEST_CASE("the same holds for a sample of the calls from a cold start", "[failures]") { sweep(true, 23); }

TEST_CASE("the same holds where copies go through the host", "[failures]") {
  if (passesAlone({"--gpus", "2", "--no-p2p"})) return;
  sweep(false, 1, "copies");
  sweep(false, 1, "arrays");
}

// It takes minutes, since each start tests the peer links again.
TEST_CASE("the same holds for every call from a cold start", "[.all-failures]") { sweep(true, 1); }

TEST_CASE("every feature works on GPUs that have no pools, or cannot use the host's addresses",
          "[simulated]") {
  if (passesAlone(
          {"--gpus", "3", "--fault", "no-pools:0", "--fault", "no-pools:2", "--fault", "no-host-address:1"}))
    return;
  for (const Feature& feature : features()) CHECK((feature.isRight() ? "" : feature.name).empty());
  GpuContext::instance().shutdown();
  CHECK(liveObjects() == 0);
}
