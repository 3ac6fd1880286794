#include <cublas_v2.h>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Makes every public call that switches to a device once. Some of the calls fail.
void useEverything(GpuContext& gpus, Device& device) {
  const PerDevice<int> object;
  object[device] = 1;
  device.release();
  device.warmUp();
  device.memory();
  device.lease().cublas();
  device.orderAfter(gpus.device(0));
  device.orderBefore(nullptr);
  device.openPeer(gpus.device(0));
  device.synchronize();
  gpus.warmUp();
  gpus.forEachActive([](Device&) {});
  const auto wander = [&](Device&, Range) { device.makeCurrent(); };
  gpus.run(gpus.split(1000), wander);
  gpus.enqueue(gpus.split(1000), wander);
  gpus.parallelFor(100, wander);
  const auto fail = [](Device&, Range) { throw Error("on purpose"); };
  CHECK_THROWS(gpus.run(gpus.split(1000), fail));
  CHECK_THROWS(gpus.enqueue(gpus.split(1000), fail));
  gpus.synchronize();
  gpus.shutdown();
}

}  // namespace

TEST_CASE("a guard makes its device's context current, even on a fresh thread", "[any]") {
  GpuContext& gpus = allGpus();
  for (Device& device : gpus.devices()) {
    CUcontext inside = nullptr;
    CUcontext after = device.cudaContext();
    Device* current = nullptr;
    onNewThread([&] {
      {
        const auto guard = device.activate();
        inside = currentContext();
        current = &gpus.current();
      }
      after = currentContext();
    });
    CHECK(inside == device.cudaContext());
    CHECK(current == &device);
    CHECK(after == nullptr);
  }
}

TEST_CASE("guards nest, and makeCurrent affects only its own thread", "[any]") {
  GpuContext& gpus = allGpus(2);
  gpus.device(1).makeCurrent();
  {
    const auto guard = gpus.device(0).activate();
    CHECK(gpus.current().id() == 0);
  }
  CHECK(gpus.current().id() == 1);
  int elsewhere = -1;
  onNewThread([&] { elsewhere = gpus.current().id(); });
  CHECK(elsewhere == 0);
  if (gpus.device(1).ordinal() == 0) return;
  check(cudaSetDevice(0));
  CHECK(gpus.current().id() == 0);
}

TEST_CASE("every call restores the thread's context, whether it is null, primary or the user's own",
          "[any]") {
  GpuContext& gpus = allGpus();
  Device& device = lastDevice();
  CUcontext foreign = nullptr;
  check(driverFunction<PFN_cuCtxCreate_v3020>("cuCtxCreate", 3020)(&foreign, 0, 0));
  for (CUcontext context : {CUcontext{}, gpus.device(0).cudaContext(), foreign}) {
    setContext(context);
    useEverything(gpus, device);
    CHECK(currentContext() == context);
  }
  check(driverFunction<PFN_cuCtxDestroy_v4000>("cuCtxDestroy", 4000)(foreign));
}

TEST_CASE("listing, printing, scoring and splitting create no context", "[any]") {
  if (passesAlone({})) return;
  GpuContext& gpus = allGpus();
  for (const Device& device : gpus.devices()) CHECK_FALSE(propertyTable(device).empty());
  CHECK(gpus.split(1000, {.score = Score::fp64}).range().size() == 1000);
  CHECK(Balancer(1000).split().size() == gpus.peerMatrix().size());
  CHECK(gpus.current().id() == 0);
  gpus.fastest().setMathMode(MathMode::tf32);
  gpus.synchronize();
  gpus.shutdown();
  for (const Device& device : gpus.devices()) {
    CHECK_FALSE(hasContext(device.ordinal()));
    CHECK_FALSE(device.isStarted());
  }
}

TEST_CASE("a GPU that is never used is never touched", "[simulated]") {
  if (passesAlone({"--gpus", "4"})) return;
  GpuContext& gpus = allGpus();
  gpus.setActiveGPUs({1, 2});
  gpus.warmUp();
  const PerDevice<int> objects;
  gpus.run(gpus.split(100), [&](Device& device, Range) { objects[device] = 1; });
  gpus.parallelFor(100, doNothing);
  gpus.device(1).orderAfter(gpus.device(2));
  CHECK(gpus.device(1).openPeer(gpus.device(2)).direct());
  {
    const Lease lease = gpus.device(2).lease();
  }
  gpus.device(3).synchronize();
  gpus.synchronize();
  gpus.shutdown();
  CHECK_FALSE(hasContext(0));
  CHECK_FALSE(hasContext(3));
}
