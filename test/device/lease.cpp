// Leases in bodies.

#include <catch2/generators/catch_generators.hpp>
#include <optional>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

TEST_CASE("a lease in a body waits for the main stream, and later work there waits for the lease", "[any]") {
  GpuContext& gpus = allGpus();
  const Split split = oneEach(gpus);
  const PerDevice<Lease> kept([](Device& device) { return device.lease(); });
  const std::string way = GENERATE("taken", "kept", "taken by a helper", "kept by a helper");
  CAPTURE(way);
  for (Device& device : gpus.activeDevices()) {
    kept[device];
    const DeviceGuard guard(device);
    delay(device.stream());
  }
  SpreadArray<int> first(split, {.perItem = 100});  // its zero fill is delayed
  SpreadArray<int> second(split, {.perItem = 100});
  gpus.enqueue(split, [&](Device& device, Range mine) {
    const auto fillOn = [&](cudaStream_t stream) {
      check(cudaMemsetAsync(first.part(device, mine), 1, 100 * sizeof(int), stream));
      delay(stream);
      check(cudaMemsetAsync(first.part(device, mine) + 50, 2, 50 * sizeof(int), stream));
    };
    if (way == "taken") fillOn(device.lease().stream());
    if (way == "kept") fillOn(kept[device].stream());
    if (way == "kept by a helper") onNewThread([&] { device.makeCurrent(), fillOn(kept[device].stream()); });
    if (way == "taken by a helper")
      onNewThread([&] { device.makeCurrent(), fillOn(device.lease().stream()); });
  });
  gpus.enqueue(split, [&](Device& device, Range mine) {
    copyBytesAsync(second.part(device, mine), first.part(device, mine), 100 * sizeof(int), device.stream());
  });
  const std::vector<int> values = second.toVector();
  CHECK(std::ranges::count(values, 0x01010101) == 50 * std::ssize(split));
  CHECK(std::ranges::count(values, 0x02020202) == 50 * std::ssize(split));
}

TEST_CASE("work on a lease counts in its body's time, and in its chunk", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.setActiveGPUs(1);
  std::atomic<Index> finished = 0;
  const auto body = [&](Device& device, Range items) {
    Lease lease = device.lease();
    delay(lease.stream());
    queue(lease.stream(), [&finished, items] { finished += items.size(); });
  };
  Index mostAhead = 0;
  const auto progress = [&](Index done, Index) { mostAhead = std::max(mostAhead, done - finished); };
  gpus.parallelFor(3, {.maxChunk = 1, .progress = progress}, body);
  CHECK(mostAhead == 0);
  if (!simulated()) CHECK(gpus.timedRun(gpus.split(1), body).devices[0].busySeconds > 0.019);
}

TEST_CASE("run waits for a lease that a body takes on another device", "[any]") {
  Device& other = lastDevice();
  std::atomic<bool> done = false;
  GpuContext::instance().run(Split{{0, {0, 1}}}, [&](Device&, Range) {
    const DeviceGuard guard(other);
    Lease lease = other.lease();
    delay(lease.stream());
    queue(lease.stream(), [&] { done = true; });
  });
  CHECK(done);
}

TEST_CASE("a lease in a captured body is a branch of the graph", "[any]") {
  Device& device = lastDevice();
  const DeviceBuffer buffer(device, std::vector{0});
  const DeviceGuard guard(device);
  const auto graph = capture(device.stream(), [&] {
    GpuContext::instance().enqueue(Split{{device.id(), {0, 1}}}, [&](Device&, Range) {
      return cudaMemsetAsync(buffer.data(), 1, buffer.bytes(), device.lease().stream());
    });
  });
  device.synchronize();
  CHECK(buffer.toVector()[0] == 0);
  check(cudaGraphLaunch(graph.get(), device.stream()));
  CHECK(buffer.toVector()[0] == 0x01010101);
}

TEST_CASE("a new array is zeroed before work on any leased or blocking stream", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  const Split split{{device.id(), {0, 100}}};
  Lease early = device.lease();
  const auto plain = makeStream(cudaStreamDefault);
  const std::string way = GENERATE("an earlier lease", "a later lease", "a plain stream");
  CAPTURE(way);
  delay(device.stream());
  SpreadArray<char> array(split);
  Lease late = device.lease();
  cudaStream_t stream =
      way == "a plain stream" ? plain.get() : (way == "a later lease" ? late : early).stream();
  check(cudaMemsetAsync(array.part(device, {0, 100}), 7, 100, stream));
  check(cudaStreamSynchronize(stream));
  CHECK(array.toVector() == std::vector<char>(100, 7));
}

TEST_CASE("a leased stream that is kept from one body is ordered in later bodies too", "[any]") {
  Device& device = lastDevice();
  GpuContext& gpus = GpuContext::instance();
  const Split split{{device.id(), {0, 1}}};
  const DeviceBuffer<char> first(device, 100);
  const DeviceBuffer<char> second(device, 100);
  std::optional<Lease> lease;
  cudaStream_t kept = nullptr;
  gpus.run(split, [&](Device&, Range) { kept = lease.emplace(device.lease()).stream(); });
  gpus.enqueue(split, [&](Device&, Range) {
    delay(device.stream());
    return cudaMemsetAsync(first.data(), 7, 100, device.stream());
  });
  gpus.enqueue(split, [&](Device&, Range) {
    return cudaMemcpyAsync(second.data(), first.data(), 100, cudaMemcpyDefault, kept);
  });
  gpus.enqueue(split, [&](Device&, Range) { return cudaMemsetAsync(first.data(), 0, 100, device.stream()); });
  CHECK(second.toVector() == std::vector<char>(100, 7));
}

TEST_CASE("a lease that is part of a capture is not reused until the capture ends", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  capture(device.stream(), [&] {
    cudaStream_t branch = nullptr;
    GpuContext::instance().enqueue(Split{{device.id(), {0, 1}}},
                                   [&](Device&, Range) { branch = device.lease().stream(); });
    CHECK(device.lease().stream() != branch);
  });
}

TEST_CASE("a captured body can have a buffer on a lease", "[any]") {
  Device& device = lastDevice();
  if (simulated()) SKIP("allocation within a graph is not simulated");
  const DeviceBuffer result(device, std::vector{0});
  const DeviceGuard guard(device);
  const auto graph = capture(device.stream(), [&] {
    GpuContext::instance().enqueue(Split{{device.id(), {0, 1}}}, [&](Device&, Range) {
      Lease lease = device.lease();
      const DeviceBuffer<int> scratch(lease, 1);
      check(cudaMemsetAsync(scratch.data(), 1, sizeof(int), lease.stream()));
      check(cudaMemcpyAsync(result.data(), scratch.data(), sizeof(int), cudaMemcpyDefault, lease.stream()));
    });
  });
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(graph.get(), device.stream()));
  CHECK(result.toVector()[0] == 0x01010101);
}
