#include <cublas_v2.h>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Checks that `order` makes a copy on `then` see what a delayed fill on `first` wrote.
void checkOrdered(Device& owner, cudaStream_t first, Device& reader, cudaStream_t then,
                  const std::function<void()>& order) {
  owner.makeCurrent();
  const Array data(std::vector(1024, 0));
  delay(first);
  check(cudaMemsetAsync(data.data(), 1, data.bytes(), first));
  order();
  reader.makeCurrent();
  CHECK(data.read(then).back() == 0x01010101);
}

}  // namespace

TEST_CASE("one call orders a device after another device", "[any]") {
  GpuContext& gpus = allGpus(2);
  Device& first = gpus.device(0);
  Device& then = lastDevice();
  checkOrdered(first, first.stream(), then, then.stream(), [&] { then.orderAfter(first); });
}

TEST_CASE("one call orders a device after or before a user's stream on any GPU", "[any]") {
  Device& device = lastDevice();
  Device& home = GpuContext::instance().device(0);
  home.makeCurrent();
  const auto theirs = makeStream();
  checkOrdered(home, theirs.get(), device, device.stream(), [&] { device.orderAfter(theirs.get()); });
  checkOrdered(device, device.stream(), home, theirs.get(), [&] { device.orderBefore(theirs.get()); });
  checkOrdered(device, nullptr, device, device.stream(), [&] { device.orderAfter(nullptr); });
  checkOrdered(device, device.stream(), device, nullptr, [&] { device.orderBefore(nullptr); });
}

TEST_CASE("a device waits for its own streams, whichever device is current", "[any]") {
  Device& device = lastDevice();
  Lease lease = device.lease();
  for (cudaStream_t stream : {device.stream(), lease.stream(), cudaStream_t{}}) {
    std::atomic<bool> done = false;
    device.makeCurrent();
    delay(stream);
    queue(stream, [&] { done = true; });
    GpuContext::instance().device(0).makeCurrent();
    device.synchronize();
    CHECK(done);
  }
}

TEST_CASE("work on the default stream is implicitly ordered with bodies, in both directions", "[any]") {
  GpuContext& gpus = allGpus();
  const Split split = oneEach(gpus);
  const PerDevice<Array<float>> data([](Device&) { return Array(std::vector(1024, 0.0F)); });
  const PerDevice<Array<float>> ones([](Device&) { return Array(std::vector(1024, 1.0F)); });
  const auto triple = [&](Device& device, Range) {
    const float three = 3;
    delay(device.stream());
    check(cublasSscal(device.cublas(), 1024, &three, data[device].data(), 1));
  };
  for (const bool waits : {true, true, false}) {
    gpus.forEachActive([&](Device& device) {
      const float* from = ones[device].data();
      float* to = data[device].data();
      delay(nullptr);
      delay(nullptr);
      check(cudaMemcpyAsync(to, from, data[device].bytes(), cudaMemcpyDeviceToDevice));
    });
    waits ? gpus.run(split, triple) : gpus.enqueue(split, triple);
    gpus.forEachActive([&](Device& device) { CHECK(data[device].read().back() == 3); });
  }
}

TEST_CASE("run waits for a body's work on the default stream or on a leased stream", "[any]") {
  GpuContext& gpus = allGpus();
  std::atomic<int> done = 0;
  gpus.run(oneEach(gpus), [&](Device& device, Range) {
    for (cudaStream_t stream : {cudaStream_t{}, device.lease().stream()}) {
      delay(stream);
      queue(stream, [&] { ++done; });
    }
  });
  CHECK(done == 2 * gpus.deviceCount());
}

TEST_CASE("devices, handles, leases and links can be first used during a capture", "[any]") {
  if (passesAlone({})) return;
  GpuContext& gpus = allGpus();
  Device& lead = gpus.device(0);
  Device& last = lastDevice();
  const Array from = (last.makeCurrent(), Array(std::vector(64, 1.0F)));
  const Array to = (lead.makeCurrent(), Array(std::vector(64, 0.0F)));
  const bool isLinked = lead.peer(last).state != PeerState::staged;
  const auto graph = capture(lead.stream(), [&] {
    for (Device& device : gpus.activeDevices()) device.orderAfter(lead);
    gpus.enqueue(oneEach(gpus), [&](Device& device, Range) {
      const float two = 2;
      device.lease().cusparse();
      if (&device == &last) check(cublasSscal(device.cublas(), 64, &two, from.data(), 1));
    });
    for (Device& device : gpus.activeDevices()) lead.orderAfter(device);
    if (isLinked) copyBytesAsync(to.data(), from.data(), to.bytes(), lead.stream());
  });
  check(cudaGraphLaunch(graph.get(), lead.stream()));
  CHECK((isLinked ? to : from).read(lead.stream()).back() == 2);
}

TEST_CASE("after warm-up, work on all devices can be captured as one graph", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.shutdown();
  gpus.warmUp();
  const Split split = oneEach(gpus);
  const PerDevice<Array<float>> data([](Device&) { return Array(std::vector(64, 1.0F)); });
  gpus.forEachActive([&](Device& device) { data[device]; });

  Device& lead = gpus.device(0);
  const auto guard = lead.activate();
  check(cudaStreamBeginCapture(lead.stream(), cudaStreamCaptureModeGlobal));
  for (Device& device : gpus.activeDevices()) device.orderAfter(lead);
  gpus.enqueue(split, [&](Device& device, Range) {
    const float two = 2;
    check(cublasSscal(device.cublas(), 64, &two, data[device].data(), 1));
  });
  for (Device& device : gpus.activeDevices()) lead.orderAfter(device);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(lead.stream(), &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  for (int i = 0; i < 3; ++i) check(cudaGraphLaunch(executable, lead.stream()));
  gpus.synchronize();
  gpus.forEachActive([&](Device& device) { CHECK(data[device].read().back() == 8); });
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
}
