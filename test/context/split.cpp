#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

TEST_CASE("a split follows the scores of the active devices, and keeps its devices", "[any]") {
  GpuContext& gpus = allGpus();
  SplitOptions byHand;
  for (const Device& device : gpus.activeDevices()) byHand.weights.push_back(device.computePerf());
  const Split split = gpus.split(1'000'003);
  const std::vector<Range> expected = divide(1'000'003, byHand);
  REQUIRE(split.size() == expected.size());
  for (int id = 0; id < gpus.deviceCount(); ++id) CHECK(split[id] == Share{id, expected[id]});
  gpus.setActiveGPUs(1);
  CHECK(gpus.sum(split, [](Device&, Range) { return 1; }) == gpus.deviceCount());
  CHECK_REJECTED("77 weights given, but 1 GPUs are active",
                 gpus.split(10, {.weights = std::vector(77, 1.0)}));
  CHECK_REJECTED("77 capacities given", gpus.split(10, {.capacities = std::vector<Index>(77, 1)}));
}

TEST_CASE("a split that does not fit in memory is an error that reports the bytes", "[any][greedy]") {
  GpuContext& gpus = allGpus();
  CHECK(gpus.split(1000, {.bytesPerItem = 8}) == gpus.split(1000));
  const Index most = std::numeric_limits<Index>::max();
  CHECK_FAILS(outOfMemory, "need 147573952589676412912 bytes, but the active GPUs have",
              gpus.split(most, {.bytesPerItem = 16}));
  if (!gpus.device(0).isSlice()) return;
  // Slices share the memory of their GPU.
  gpus.setActiveGPUs(gpus.device(0).uuid());
  const auto mebibytes = static_cast<Index>(gpus.device(0).memory().freeBytes >> 20);
  CHECK_FAILS(outOfMemory, "bytes free", gpus.split(mebibytes + 1024, {.bytesPerItem = 1 << 20}));
  SplitOptions lopsided{.capacities = std::vector(gpus.activeGPUs().size(), Index{100}),
                        .bytesPerItem = 1 << 20};
  lopsided.capacities.back() = mebibytes;
  CHECK(gpus.split(mebibytes - 1024, lopsided).range().size() == mebibytes - 1024);
}

TEST_CASE("a fast GPU with little memory gets what fits, and that can be allocated", "[simulated]") {
  if (passesAlone({"--gpus", "rtx4090,a100"})) return;
  GpuContext& gpus = allGpus();
  constexpr std::size_t gibibyte = std::size_t{1} << 30;
  const Split split = gpus.split(80, {.bytesPerItem = gibibyte});
  CHECK(split[0].range.size() == 23);
  CHECK_NOTHROW(
      gpus.run(split, [](Device&, Range range) { const Array<char> data(range.size() * gibibyte); }));
  CHECK(gpus.split(80, {.capacities = {10, 80}, .bytesPerItem = gibibyte})[0].range.size() == 10);
  CHECK_REJECTED("granularity of 25", gpus.split(100, {.granularity = 25, .bytesPerItem = gibibyte}));
}

TEST_CASE("a split with an invalid count starts no device", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.shutdown();
  CHECK_REJECTED("-1 items", gpus.split(-1, {.bytesPerItem = 8}));
  CHECK(!gpus.device(0).isStarted());
}
