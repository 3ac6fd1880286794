#include <catch2/catch_approx.hpp>
#include <sstream>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;
using Catch::Approx;

TEST_CASE("a device agrees with CUDA about its GPU", "[any]") {
  for (int id = 0; Device& device : allGpus().devices()) {
    cudaDeviceProp native{};
    check(cudaGetDeviceProperties(&native, device.ordinal()));
    CHECK(device.id() == id++);
    CHECK(device.name().starts_with(native.name));
    CHECK(device.computeCapability() == Version{native.major, native.minor});
    CHECK(device.properties().totalGlobalMem == native.totalGlobalMem);
    CHECK((device.properties().multiProcessorCount < native.multiProcessorCount) == device.isSlice());
    CHECK(device.uuid().size() == 40);
    CHECK(device.computePerf() == Approx(2 * device.cores() * device.clockRate()));
  }
}

TEST_CASE("a device prints itself and its limits", "[any]") {
  Device& device = lastDevice();
  std::ostringstream out;
  out << device << '\n' << device.memory();
  CHECK_THAT(out.str(), ContainsSubstring(std::string(device.name())) && ContainsSubstring("TFLOP/s") &&
                            ContainsSubstring("GiB free"));
  CHECK_THAT(propertyTable(device),
             ContainsSubstring("Warp size                   32") && ContainsSubstring("1024 x 1024 x 64"));
}

TEST_CASE("launchSize gives one thread per item, or throws", "[any]") {
  Device& device = lastDevice();
  CHECK(device.launchSize(1000).blocks == 4);
  CHECK(device.launchSize(1000).threads == 256);
  CHECK(device.launchSize(0).blocks == 1);
  device.setBlockSize(100);
  CHECK(device.launchSize(1000).blocks == 10);
  CHECK_REJECTED("1025 threads requested, but GPU", device.setBlockSize(1025));
  CHECK(device.blockSize() == 100);
  device.setBlockSize(256);
  CHECK(device.launchSize(0x7fffffffLL * 32, 32).blocks == 0x7fffffff);
  CHECK_REJECTED("allows 0 to", device.launchSize(0x7fffffffLL * 32 + 1, 32));
  CHECK_REJECTED("-1 items", device.launchSize(-1));
  CHECK_REJECTED("0 threads", device.launchSize(1, 0));
}

TEST_CASE("scores match the data sheets from Pascal to Blackwell", "[simulated]") {
  if (passesAlone({"--gpus", "p100,gtx1080,v100,t4,a100,rtx3090,rtx4090,h100,b200,rtx5090"})) return;
  // TFLOP/s in single and double precision, and GB/s.
  const std::vector<std::array<double, 3>> sheets{
      {10.6, 5.3, 732},   {8.87, 0.277, 320}, {15.7, 7.8, 900},   {8.1, 0.254, 320},  {19.5, 9.7, 2039},
      {35.6, 0.556, 936}, {82.6, 1.29, 1008}, {66.9, 33.5, 3352}, {74.5, 37.2, 7700}, {104.8, 1.64, 1792}};
  GpuContext& gpus = allGpus();
  for (const Device& device : gpus.devices()) {
    CAPTURE(device.name());
    CHECK(device.computePerf() / 1e12 == Approx(sheets[device.id()][0]).epsilon(0.01));
    CHECK(device.score(Score::fp64) / 1e12 == Approx(sheets[device.id()][1]).epsilon(0.01));
    CHECK(device.score(Score::bandwidth) / 1e9 == Approx(sheets[device.id()][2]).epsilon(0.01));
    CHECK_FALSE(device.scoreIsEstimate());
  }
  CHECK(gpus.fastest().id() == 9);
  CHECK(gpus.fastest(Score::fp64).id() == 8);
  gpus.setActiveGPUs({6, 7});
  CHECK(gpus.split(1000)[0].range.size() == 552);
  CHECK(gpus.split(1000, {.score = Score::fp64})[0].range.size() == 37);
  CHECK(gpus.split(1000, {.score = Score::bandwidth})[0].range.size() == 231);
}

TEST_CASE("an unknown architecture or a zero clock gets an estimate", "[simulated]") {
  if (passesAlone({"--gpus", "future,h100", "--fault", "zero-clock:1"})) return;
  GpuContext& gpus = allGpus();
  for (const Device& device : gpus.devices()) {
    for (const Score kind : {Score::fp32, Score::fp64, Score::bandwidth}) {
      CHECK(device.score(kind) > 1e11);
      CHECK(device.score(kind) < 1e15);
    }
    CHECK(device.scoreIsEstimate());
  }
  CHECK(gpus.device(1).scoreIsEstimate(Score::bandwidth));
  CHECK(gpus.split(100)[1].range.size() > 10);
}

TEST_CASE("clocks and the compute mode come from attributes, which are read once", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  GpuContext& gpus = allGpus();
  setFaults("fail:0:cudaDeviceGetAttribute,fail:0:cudaGetDeviceProperties");
  CHECK(gpus.device(0).clockRate() == 1.98e9);
  CHECK_THAT(propertyTable(gpus.device(0)), ContainsSubstring("1980"));
  CHECK_NOTHROW(gpus.run(gpus.split(10, {.score = Score::bandwidth}), doNothing));
}
