#include <catch2/catch_approx.hpp>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

std::vector<int> smCounts(GpuContext& gpus) {
  std::vector<int> counts;
  for (const Device& device : gpus.devices()) counts.push_back(device.properties().multiProcessorCount);
  return counts;
}

}  // namespace

TEST_CASE("GPUCTX_SLICES partitions every GPU, and scores are proportional to the SMs", "[simulated]") {
  if (passesAlone({"--gpus", "2"}, {"GPUCTX_SLICES= 64, 32,16,8,"})) return;
  GpuContext& gpus = allGpus();
  CHECK(smCounts(gpus) == std::vector{64, 32, 16, 8, 64, 32, 16, 8});
  CHECK(gpus.device(5).ordinal() == 1);
  CHECK(gpus.device(5).uuid() == gpus.device(4).uuid());
  CHECK(gpus.device(0).computePerf() == Catch::Approx(66.9e12 * 64 / 132).epsilon(0.001));
  CHECK(gpus.split(240)[3].range.size() == 8);
  CHECK(gpus.device(0).scoreIsEstimate(Score::bandwidth));
  gpus.setActiveGPUs(gpus.device(4).uuid());
  CHECK(gpus.activeGPUs() == std::vector{4, 5, 6, 7});
  gpus.device(4).stream();
  gpus.shutdown();
  gpus.device(4).stream();
  CHECK(liveCount("green", 1) == 1);
  CHECK_REJECTED("must be the first call", gpus.setSlices({8}));
}

TEST_CASE("a slice reports the SMs that it was granted, and a rejected setSlices changes nothing", "[any]") {
  if (passesAlone({})) return;
  needGpus(1);
  if (onContexts()) SKIP("contexts cannot be partitioned into slices");
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, 0));
  if (gpu.major != 9 || gpu.multiProcessorCount != 132) SKIP("the counts here are those of an H100 SXM");
  GpuContext& gpus = GpuContext::instance();
  CHECK_REJECTED("with 200 SMs in all requested, but GPU 0 has only 132", gpus.setSlices({100, 100}));
  CHECK_REJECTED("only 15 groups of 8", gpus.setSlices(std::vector(16, 8)));
  CHECK_REJECTED("at least 1", gpus.setSlices({8, 0}));
  gpus.setSlices({20, 12});
  CHECK(gpus.device(0).properties().multiProcessorCount == 24);
  CHECK(gpus.device(1).properties().multiProcessorCount == 16);
  gpus.setActiveGPUs(2);
  CHECK_NOTHROW(gpus.warmUp());
}

TEST_CASE("an invalid GPUCTX_SLICES is named in the error", "[simulated]") {
  if (passesAlone({"--gpus", "1"}, {"GPUCTX_SLICES=64;32"})) return;
  CHECK_REJECTED("GPUCTX_SLICES has '64;32'", GpuContext::instance().deviceCount());
}
