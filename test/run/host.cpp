// Hosts with few CPUs, or with unusual limits.

#include <gpuctx/gpuctx.h>

#include <sched.h>
#include <sys/resource.h>
#include <catch2/generators/catch_generators.hpp>
#include <fstream>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

unsigned scheduleFlag() {
  unsigned flags = 0;
  check(cudaGetDeviceFlags(&flags));
  return flags & cudaDeviceScheduleMask;
}

void setLimit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = value;
  if (setrlimit(resource, &limit) != 0) SKIP("the limit cannot be raised");
}

/// Touches every page of a local array.
[[gnu::noinline]] int useStack() {
  std::array<volatile char, std::size_t{48} << 20> local;
  for (std::size_t i = local.size(); i > 0; i -= 4096) local[i - 1] = 1;
  return local.back();
}

}  // namespace

TEST_CASE("if a run's threads share a CPU, CUDA yields while it waits, and only during the run", "[any]") {
  if (passesAlone({})) return;
  GpuContext& gpus = allGpus(2);
  gpus.setWorkerCPUs({sched_getcpu()});
  const auto flags = [](Device&, Range) { return scheduleFlag() == cudaDeviceScheduleYield ? 1 : 0; };
  CHECK(gpus.sum(oneEach(gpus), flags) == gpus.deviceCount());
  CHECK(gpus.parallelSum(100, flags) == 100);
  CHECK(gpus.sum(gpus.split(1), flags) == 0);
  gpus.forEachActive([](Device&) { CHECK(scheduleFlag() == cudaDeviceScheduleAuto); });

  gpus.device(0).makeCurrent();
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  gpus.run(oneEach(gpus), doNothing);
  CHECK(scheduleFlag() == cudaDeviceScheduleBlockingSync);
}

TEST_CASE("a worker's stack is as large as the limit, and large if there is no limit", "[simulated]") {
  if (passesAlone({"--gpus", "3"})) return;
  GpuContext& gpus = allGpus();
  gpus.shutdown();
  setLimit(RLIMIT_STACK, GENERATE(rlim_t{50} << 20, RLIM_INFINITY, rlim_t{1} << 50));
  CHECK(gpus.sum(oneEach(gpus), [](Device& device, Range) { return device.id() > 0 ? useStack() : 1; }) == 3);
}

TEST_CASE("a failure to create a thread is a hostResources error, and the next run works",
          "[simulated][unsanitized]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  for (Device& device : gpus.devices()) device.warmUp();
  const Split split = oneEach(gpus);
  const std::array shares{gpuctxShare{0, 0, 1}, gpuctxShare{1, 1, 2}};
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  setLimit(RLIMIT_STACK, rlim_t{8} << 20);
  setLimit(RLIMIT_AS, pages * 4096 + (rlim_t{4} << 20));
  CHECK_FAILS(hostResources, "starting a thread", gpus.run(split, doNothing));
  CHECK(gpuctxRun(
            shares.data(), 2, [](int, int64_t, int64_t, void*) { return 0; }, nullptr) == GPUCTX_HOST_FAILED);
  CHECK(gpuctxLastErrorKind() == GPUCTX_HOST_RESOURCES);
  setLimit(RLIMIT_AS, RLIM_INFINITY);
  CHECK_NOTHROW(gpus.run(split, doNothing));
}
