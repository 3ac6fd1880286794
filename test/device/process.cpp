#include <cublas_v2.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

PerDevice<Array<int>> globalBuffers([](Device&) { return Array<int>(1024); });

Index countItems(GpuContext& gpus) {
  return gpus.sum(gpus.split(1000),
                  [](Device& device, Range range) { return device.cublas() ? range.size() : 0; });
}

int statusOfChild(const std::function<bool()>& succeeds) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(succeeds() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("exit with live workers and global buffers keeps the status and prints nothing", "[any]") {
  needGpus(1);
  if (const auto outcome = rerun({})) {
    CHECK(outcome->status == 42);
    CHECK(outcome->output.substr(outcome->output.find("leaving")) == "leaving");
    return;
  }
  GpuContext& gpus = allGpus();
  gpus.run(oneEach(gpus), [](Device& device, Range) { globalBuffers[device]; });
  static const PerDevice<std::shared_ptr<void>> madeLate(
      [](Device&) { return std::shared_ptr<void>(nullptr, [](void*) { std::puts("destroyed"); }); });
  madeLate[gpus.device(0)];
  static const Lease lease = gpus.device(0).lease();
  std::fputs("leaving", stdout);
  std::exit(42);
}

TEST_CASE("a fork before first use works, and one after it gets an error", "[any]") {
  if (passesAlone({}, withoutLeakCheck)) return;
  GpuContext& gpus = GpuContext::instance();
  const int before = statusOfChild([&] { return gpus.deviceCount() == 0 || countItems(gpus) == 1000; });
  allGpus();
  CHECK(before == 0);
  CHECK(countItems(gpus) == 1000);
  globalBuffers[gpus.device(0)];
  const Split split = gpus.split(1000);
  CHECK(statusOfChild([&] {
          const std::string message = errorOf([&] { gpus.run(split, doNothing); }).what();
          gpus.shutdown();
          return message.find("forked") != message.npos;
        }) == 0);
}

TEST_CASE("after other code resets the GPU, the next run rebuilds", "[any]") {
  if (passesAlone({}, withoutLeakCheck)) return;
  GpuContext& gpus = allGpus();
  Device& device = gpus.device(0);
  if (device.isSlice()) SKIP("CUDA refuses a reset while slices exist");
  int destroyed = 0;
  const PerDevice<std::shared_ptr<void>> objects(
      [&](Device&) { return std::shared_ptr<void>(nullptr, [&](void*) { ++destroyed; }); });
  objects[device];
  Lease lease = device.lease();
  CHECK(countItems(gpus) == 1000);

  check(cudaSetDevice(0));
  check(cudaDeviceReset());
  CHECK(countItems(gpus) == 1000);
  CHECK_REJECTED("reset", lease.stream());
  CHECK_FALSE(objects.has(device));
  objects[device];
  gpus.shutdown();
  CHECK(destroyed == 1);
}
