#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;
using Ids = std::vector<int>;

TEST_CASE("with no GPU there is a count of 0 and a reason", "[any]") {
  GpuContext& gpus = GpuContext::instance();
  if (gpus.deviceCount() > 0) {
    CHECK(gpus.whyNoDevices().empty());
    return;
  }
  CHECK_FALSE(gpus.whyNoDevices().empty());
  CHECK(gpus.activeGPUs().empty());
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.device(0));
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.current());
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.fastest());
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.split(10));
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.parallelFor(10, doNothing));
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.setActiveGPUs(1));
  CHECK_FAILS(noDevice, gpus.whyNoDevices(), gpus.setActiveGPUs("all"));
  CHECK_NOTHROW(gpus.synchronize());
  CHECK_NOTHROW(gpus.shutdown());
}

TEST_CASE("a count, a list of ids and a text each select the right devices", "[any]") {
  GpuContext& gpus = allGpus(4);
  const auto after = [&](const auto& choice) {
    gpus.setActiveGPUs(choice);
    return gpus.activeGPUs();
  };
  CHECK(after(2) == Ids{0, 1});
  gpus.setActiveGPUs({2});
  CHECK(gpus.activeGPUs() == Ids{2});
  CHECK(after(Ids{3, 1}) == Ids{3, 1});
  CHECK(gpus.split(100)[0].device == 3);
  CHECK(after("2") == Ids{2});
  CHECK(after("0,2") == Ids{0, 2});
  CHECK(after(std::string(" 3, 0 - 1,\r\n")) == Ids{3, 0, 1});
  CHECK(std::ssize(after(" ALL ")) == gpus.deviceCount());
  Ids visited;
  gpus.setActiveGPUs({2, 0});
  gpus.forEachActive([&](Device&) { visited.push_back(gpus.current().id()); });
  CHECK(visited == Ids{2, 0});
}

TEST_CASE("a rejected setActiveGPUs reports the numbers and changes nothing", "[any]") {
  GpuContext& gpus = allGpus();
  const std::string count = std::to_string(gpus.deviceCount());
  gpus.setActiveGPUs({0});
  CHECK_REJECTED("0 GPUs requested", gpus.setActiveGPUs(0));
  CHECK_REJECTED("-2 GPUs requested", gpus.setActiveGPUs(-2));
  CHECK_FAILS(noDevice, "99 GPUs requested, but only " + count, gpus.setActiveGPUs(99));
  CHECK_FAILS(noDevice, "GPU " + count + " requested, but only " + count,
              gpus.setActiveGPUs({0, gpus.deviceCount()}));
  CHECK_REJECTED("GPU -1 requested", gpus.setActiveGPUs({-1}));
  CHECK_REJECTED("GPU 0 is requested twice", gpus.setActiveGPUs({0, 0}));
  CHECK_REJECTED("0 GPUs requested", gpus.setActiveGPUs(Ids{}));
  CHECK_REJECTED("0 GPUs requested", gpus.setActiveGPUs(""));
  CHECK_FAILS(noDevice, "GPU 2000000000 requested", gpus.setActiveGPUs("0-2000000000"));
  CHECK_FAILS(noDevice, "the visible GPUs are GPU-", gpus.setActiveGPUs("GPU-zz"));
  for (const std::string bad : {"one", "0 1", "0;1", "3-1", "-1", "1.5", "99999999999"}) {
    CHECK_REJECTED("has '" + bad + "'", gpus.setActiveGPUs(bad));
  }
  CHECK(gpus.activeGPUs() == Ids{0});
}

TEST_CASE("the devices are those that CUDA lists, and each is identified by its UUID", "[simulated]") {
  if (passesAlone({"--gpus", "h100,a100,v100,t4"}, {"CUDA_VISIBLE_DEVICES=GPU-a3,1,9,0"})) return;
  GpuContext& gpus = allGpus();
  REQUIRE(gpus.deviceCount() == 2);
  CHECK(gpus.device(0).name() == "Tesla T4");
  CHECK(gpus.device(0).uuid() == "GPU-a351d0c7-5e1f-4a6b-9c3d-00000000c0de");
  gpus.setActiveGPUs("gpu-A1");
  CHECK(gpus.activeGPUs() == Ids{1});
  CHECK_REJECTED("ambiguous", gpus.setActiveGPUs("GPU-a"));
}

TEST_CASE("if CUDA_VISIBLE_DEVICES hides all GPUs, whyNoDevices says so", "[any][process]") {
  GpuContext& gpus = GpuContext::instance();
  if (gpus.driverVersion() == Version{}) SKIP("there is no driver");
  bool parent = false;
  for (const std::string list : {"", "-1", "99,0"})
    parent = passesAlone({}, {"CUDA_VISIBLE_DEVICES=" + list});
  if (parent) return;
  CHECK(gpus.deviceCount() == 0);
  CHECK_THAT(gpus.whyNoDevices(), ContainsSubstring("CUDA_VISIBLE_DEVICES is '"));
}

TEST_CASE("a busy or prohibited GPU is left out, and is an error when asked for", "[simulated]") {
  if (passesAlone({"--gpus", "4", "--fault", "prohibited:0", "--fault", "busy:1", "--fault", "exclusive:2"}))
    return;
  GpuContext& gpus = GpuContext::instance();
  CHECK(gpus.activeGPUs() == Ids{1, 2, 3});
  CHECK_THAT(gpus.device(0).whyUnusable(), ContainsSubstring("prohibited"));
  CHECK_FALSE(hasContext(2));
  const SplitOptions countedBefore{.weights = {5, 3, 1}};
  CHECK(gpus.split(100, countedBefore) == Split({{2, {0, 75}}, {3, {75, 100}}}));
  CHECK(gpus.split(100, countedBefore) == gpus.split(100, {.weights = {3, 1}}));
  CHECK(hasContext(2));
  CHECK_FALSE(hasContext(3));
  CHECK(gpus.activeGPUs() == Ids{2, 3});
  CHECK_THAT(gpus.device(1).whyUnusable(), ContainsSubstring("exclusive mode"));
  CHECK_FAILS(noDevice, "GPU 0 requested, but it cannot be used: its compute mode", gpus.setActiveGPUs({0}));
  CHECK_FAILS(noDevice, "GPU 1 requested, but it cannot be used", gpus.setActiveGPUs({2, 1}));
  CHECK_FAILS(noDevice, "3 GPUs requested, but only 2 of 4 can be used", gpus.setActiveGPUs(3));
  gpus.setActiveGPUs(1);
  CHECK(gpus.activeGPUs() == Ids{2});
  CHECK(gpus.fastest().id() == 2);
  setFaults("");
  gpus.setActiveGPUs({1});
  CHECK(gpus.device(1).isUsable());
}

TEST_CASE("a failure at any step of one GPU's start leaves the rest usable and leaks nothing",
          "[simulated]") {
  if (passesAlone({"--gpus", "7"})) return;
  GpuContext& gpus = allGpus();
  for (int id = 0; const std::string step : {"context", "cudaStreamCreate", "cublasCreate", "cublasSetStream",
                                             "cusparseCreate", "cusparseSetStream"}) {
    CAPTURE(step);
    gpus.setActiveGPUs({0, ++id});
    const std::string fault = "fail:" + std::to_string(id) + ":" + step;
    setFaults(fault);
    CHECK(errorOf([&] { gpus.warmUp(); }).gpu() == id);
    CHECK(gpus.activeGPUs() == Ids{0});
    CHECK_FALSE(gpus.device(id).whyUnusable().empty());
    CHECK(gpus.sum(gpus.split(10), [](Device&, Range range) { return range.size(); }) == 10);
    CHECK(cudaPeekAtLastError() == cudaSuccess);
    for (const char* kind : {"stream", "event", "cublas", "cusparse"}) CHECK(liveCount(kind, id) == 0);
    setFaults("");
    gpus.setActiveGPUs({0, id});
    gpus.shutdown();
    if (step == "context") continue;

    // The GPU has now worked once, so the same failure does not mark it as unusable.
    setFaults(fault);
    CHECK(errorOf([&] { gpus.warmUp(); }).gpu() == id);
    CHECK(gpus.activeGPUs() == Ids{0, id});
    setFaults("");
  }
}

TEST_CASE("a failed start throws before any body runs, and later splits omit that GPU", "[simulated]") {
  if (passesAlone({"--gpus", "3", "--fault", "fail:1:context", "--fault", "fail:2:cudaGetDeviceProperties"}))
    return;
  GpuContext& gpus = GpuContext::instance();
  std::atomic<int> calls = 0;
  CHECK_FAILS(outOfMemory, "GPU 1: starting it failed",
              gpus.run(gpus.split(10), [&](Device&, Range) { ++calls; }));
  CHECK(calls == 0);
  CHECK(gpus.split(10) == Split({{0, {0, 10}}}));
}

TEST_CASE("a GPU is removed only if it cannot start, and is used again if it recovers", "[simulated]") {
  if (passesAlone({"--gpus", "3", "--fault", "fail:1:cublasCreate", "--fault", "busy:0"})) return;
  GpuContext& gpus = GpuContext::instance();
  CHECK(gpus.fastest().id() == 1);
  CHECK(errorOf([&] { gpus.device(1).cublas(); }).library() == Error::Library::cublas);
  const auto body = [](Device& device, Range) { device.cublas(); };
  CHECK(errorOf([&] { gpus.run(gpus.split(10), body); }).gpu() == 1);
  CHECK(errorOf([&] { gpus.warmUp(); }).gpu() == 1);
  CHECK(gpus.activeGPUs() == Ids{1, 2});
  CHECK_REJECTED("weight 2 is -1", gpus.split(10, {.weights = {1, 1, -1}}));
  CHECK_FAILS(noDevice, "GPU 0 is unusable", gpus.split(10, {.weights = {1, 0, 0}}));
  setFaults("");
  gpus.device(0).memory();
  CHECK(gpus.activeGPUs() == Ids{0, 1, 2});
}

TEST_CASE("a GPU stays usable if its first warmUp runs out of memory for a handle", "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  gpus.device(1).makeCurrent();
  const Array<char> taken(gpus.device(1).memory().freeBytes);
  CHECK(errorOf([&] { gpus.warmUp(); }).kind() == Error::Kind::outOfMemory);
  CHECK(gpus.activeGPUs() == Ids{0, 1});
}

TEST_CASE("digits that could mean either one GPU or several are rejected", "[simulated]") {
  if (passesAlone({"--gpus", "13"})) return;
  GpuContext& gpus = allGpus();
  CHECK_REJECTED("write '0,1' for several GPUs, or '1' for one", gpus.setActiveGPUs("01"));
  CHECK_REJECTED("ambiguous", gpus.setActiveGPUs(" 012,"));
  gpus.setActiveGPUs("00,01");
  CHECK(gpus.activeGPUs() == Ids{0, 1});
  gpus.setActiveGPUs("12");
  CHECK(gpus.activeGPUs() == Ids{12});
}
