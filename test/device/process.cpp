#include <cublas_v2.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

PerDevice<Array<int>> globalBuffers([](Device&) { return Array<int>(1024); });

/// It is destroyed after the globals below, and prints any CUDA call that the simulator saw them make.
struct ExitWitness {
  bool watching = false;
  ~ExitWitness() {
    if (watching) std::fputs(failedCall().c_str(), stdout);
  }
} exitWitness;

std::optional<DeviceBuffer<int>> globalOnDevice;
std::optional<PinnedBuffer<int>> globalPinned;
std::optional<Lease> globalLease;

Index countItems(GpuContext& gpus) {
  return gpus.sum(gpus.split(1000),
                  [](Device& device, Range range) { return device.cublas() ? range.size() : 0; });
}

int statusOfChild(const std::function<bool()>& succeeds) {
  std::fflush(nullptr);
  const pid_t child = fork();
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  // With or without gpuctx, CUDA's own clean-up of the parent's per-thread stream crashes in a child.
  if (child == 0) std::_Exit(succeeds() ? 0 : 1);
#endif
  if (child == 0) std::exit(succeeds() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("exit with live workers and global buffers keeps the status and prints nothing", "[any][process]") {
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

TEST_CASE("at an exit from any thread or a return from main, global buffers and leases make no CUDA call",
          "[any][process]") {
  needGpus(1);
  bool parent = false;
  for (const std::string thread : {"main", "other", "return"}) {
    const auto outcome = rerun({}, {"GPUCTX_TEST_THREAD=" + thread});
    if (!outcome) break;
    parent = true;
    CAPTURE(thread);
    CHECK(outcome->status == (thread == "return" ? 0 : 42));
    CHECK_THAT(outcome->output, Catch::Matchers::EndsWith(thread == "return" ? "\n\n" : "leaving"));
  }
  if (parent) return;
  Device& device = lastDevice();
  globalLease.emplace(device.lease()).cublas();
  device.release();  // the lease is now the last owner of its handle
  globalOnDevice.emplace(device, 1024);
  globalPinned.emplace(1024);
  exitWitness.watching = simulated();
  if (simulated()) setFaults("fail-call:1");
  std::fputs("leaving", stdout);
  const char* thread = std::getenv("GPUCTX_TEST_THREAD");
  if (thread && std::string_view(thread) == "return") return;
  if (thread && std::string_view(thread) == "other") onNewThread([] { std::exit(42); });
  std::exit(42);
}

TEST_CASE("a fork before first use works, and one after it gets an error", "[any][process]") {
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
          return message.contains("forked");
        }) == 0);
  Device& device = gpus.device(0);
  const DeviceBuffer<int> buffer(device, 1);
  const auto isRefused = [](const auto& call) {
    return ContainsSubstring("forked").match(errorOf(call).what());
  };
  CHECK(statusOfChild([&] { return isRefused([&] { device.memory(); }); }) == 0);
  CHECK(statusOfChild([&] { return isRefused([&] { static_cast<void>(buffer.data()); }); }) == 0);
}

TEST_CASE("after other code resets the GPU, the next run recreates the stream and handles",
          "[any][process]") {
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

  // A guard does that too, even on a thread where the device was already current.
  device.makeCurrent();
  device.warmUp();
  check(cudaDeviceReset());
  check(cudaSetDevice(0));
  const auto guard = device.activate();
  CHECK(cudaStreamSynchronize(device.stream()) == cudaSuccess);
}
