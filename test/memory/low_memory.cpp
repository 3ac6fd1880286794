// A GPU that is nearly full.

#include <gpuctx/linalg.hpp>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Makes the last device the only active one, and creates its handles.
Device& onlyDevice() {
  Device& device = lastDevice();
  GpuContext::instance().setActiveGPUs({device.id()});
  device.warmUp();
  trimPool(device);
  return device;
}

/// Multiplies matrices of ones. A, B and C together are far larger than 99 MiB.
void checkLargeProduct() {
  const Index side = simulated() ? 2400 : 5000;
  const Index depth = simulated() ? 2 : side;
  const std::vector ones(side * depth, 1.0);
  std::vector c(side * side, 0.0);
  gemm('N', 'N', side, side, depth, 1.0, ones.data(), side, ones.data(), depth, 0.0, c.data(), side);
  CHECK(std::ranges::count(c, depth) == side * side);
}

}  // namespace

TEST_CASE("the shares of a split by memory can be allocated, and use most of the free memory",
          "[any][greedy]") {
  Device& device = onlyDevice();
  GpuContext& gpus = GpuContext::instance();
  for (Index free = 130; free <= 162; free += simulated() ? 2 : 8) {
    const auto taken = leaveFree(device, free * mebi);
    Index items = free;
    const auto fits = [&] {
      try {
        return gpus.split(items, {.bytesPerItem = mebi}).size() == 1;
      } catch (const Error&) {
        return false;
      }
    };
    while (!fits()) --items;
    CAPTURE(free, items);
    CHECK(items >= free - 50);
    const Split split = gpus.split(items);
    CHECK_NOTHROW(std::pair(SpreadArray<char>(split, {.perItem = mebi - 1001}),
                            SpreadArray<char>(split, {.perItem = 1001})));
    trimPool(device);
  }
}

TEST_CASE("a split by memory over all devices can be allocated", "[any][greedy]") {
  GpuContext& gpus = allGpus();
  if (simulated()) SKIP("the simulator would have to write all those zeros");
  gpus.warmUp();
  std::size_t free = 0;
  for (Device& device : gpus.devices()) {
    trimPool(device);
    free = device.memory().freeBytes + (device.isSlice() ? 0 : free);
  }
  const Index items = static_cast<Index>(free) / mebi - 64 * Index{gpus.deviceCount()};
  CHECK_NOTHROW(SpreadArray<char>(gpus.split(items, {.bytesPerItem = mebi}), {.perItem = mebi}));
  for (Device& device : gpus.devices()) trimPool(device);
}

TEST_CASE("gemm works with little memory free", "[any][greedy]") {
  Device& device = onlyDevice();
  const auto taken = leaveFree(device, (simulated() ? 40 : 99) * mebi);
  CHECK_NOTHROW(checkLargeProduct());
}

TEST_CASE("gemm and streamThrough can use the gaps in a pool, and an error reports the pool's size",
          "[any][greedy]") {
  Device& device = onlyDevice();
  if (onContexts()) SKIP("a context can take more than its part of the GPU's memory");
  checkLargeProduct();  // it loads cuBLAS's kernels
  trimPool(device);
  const auto taken = leaveFree(device, 1040 * mebi);
  std::vector<DeviceBuffer<char>> buffers;
  CHECK(errorOf([&] {
          while (true) buffers.emplace_back(device, 8 * mebi);
        }).kind() == Error::Kind::outOfMemory);
  for (std::size_t i = 0; i < buffers.size(); i += 2) buffers[i] = {};
  trimPool(device);
  const std::size_t kept = poolUsage(device).keptBytes;
  CHECK(kept >= 500 * mebi);
  CHECK_FAILS(outOfMemory, "holds " + std::to_string(kept), DeviceBuffer<char>(device, 100 * mebi));

  CHECK_NOTHROW(checkLargeProduct());
  std::vector x(16 * mebi, 1.0);
  streamThrough(std::ssize(x), std::tuple{inPlace(x)},
                [](Device& own, Range chunk, double* part) { scale(own, part, chunk.size(), 2); });
  CHECK(std::ranges::count(x, 2.0) == std::ssize(x));
}

TEST_CASE("a GPU stays in later splits after it ran out of memory for a handle", "[any][greedy]") {
  if (passesAlone({})) return;
  GpuContext& gpus = allGpus();
  if (onContexts()) SKIP("a context can take more than its part of the GPU's memory");
  Device& device = lastDevice();
  const Split before = gpus.split(1000);
  const auto failsOnce = [&](const auto& call) {
    {
      const auto taken = leaveFree(device, 2 * mebi);
      CHECK_THROWS_AS(call(), Error);
    }
    CHECK(gpus.split(1000) == before);
  };
  gpus.run(before, doNothing);
  failsOnce([&] { device.cublas(); });
  failsOnce([&] { device.warmUp(); });
  CHECK(device.cublas() != nullptr);
}
