#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Freeing this many more buffers flushes the deferred frees, so the pool may reuse earlier buffers' memory.
constexpr int enoughForABatch = 130;

/// Calls `readLate` to copy a buffer of ones after a delay, frees it, and overwrites new allocations.
void checkReaderIsSafe(Device& owner, Device& reader,
                       const std::function<void(void*, const void*, std::size_t)>& readLate) {
  const std::vector ones(1000, 1.0);
  const DeviceBuffer copy(reader, std::vector(1000, 0.0));
  {
    const DeviceBuffer source(owner, ones);
    const DeviceGuard guard(reader);
    readLate(copy.data(), source.data(), source.bytes());
  }
  for (int i = 0; i < enoughForABatch; ++i) {
    const DeviceGuard guard(owner);
    const DeviceBuffer<double> next(owner, 1000);
    check(cudaMemsetAsync(next.data(), 0, next.bytes(), owner.stream()));
  }
  for (Device* device : {&owner, &reader}) {
    const DeviceGuard guard(*device);
    check(cudaDeviceSynchronize());
  }
  CHECK(copy.toVector() == ones);
}

}  // namespace

TEST_CASE("a buffer keeps its values, can be moved, and does not change the current context", "[any]") {
  Device& device = lastDevice();
  const auto values = randomValues<int>(1001);
  DeviceBuffer first(device, values);
  DeviceBuffer<int> second = std::move(first);
  first = DeviceBuffer<int>(device, 0);
  CHECK(first.toVector().empty());
  CHECK(&second.device() == &device);
  CHECK(second.toVector() == values);
  CHECK_REJECTED("given 3 elements, but needs 1001", second.copyFrom(std::vector{1, 2, 3}));
  CHECK(second.toVector() == values);
  second = {};
  CHECK_REJECTED("no device", second.device());
  CHECK(currentContext() == nullptr);
}

TEST_CASE("sizes that are negative or overflow are errors", "[any]") {
  Device& device = lastDevice();
  CHECK_REJECTED("-1, but must not be negative", DeviceBuffer<int>(device, -1));
  CHECK_REJECTED("more bytes than can be counted", DeviceBuffer<double>(device, Index{1} << 61));
  CHECK_REJECTED("more bytes than can be counted", PinnedBuffer<double>(Index{1} << 61));
  CHECK_FAILS(outOfMemory, "out of host memory", PinnedBuffer<char>(Index{1} << 50));
}

TEST_CASE("a pinned buffer is zeroed, accessible to every device, and freed after the work on it", "[any]") {
  GpuContext& gpus = allGpus();
  for (Device& device : gpus.devices()) {
    const DeviceBuffer<double> copy(device, 100);
    {
      const PinnedBuffer<double> pinned(100);
      CHECK(std::ranges::count(pinned, 0.0) == 100);
      std::ranges::fill(pinned, 2);
      const DeviceGuard guard(device);
      delay(device.stream());
      scale(device, pinned.data(), 100, 1.5);
      copyBytesAsync(copy.data(), pinned.data(), pinned.bytes(), device.stream());
    }
    CHECK(copy.toVector() == std::vector(100, 3.0));
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("the pool reuses memory, caches a bounded amount, and releases it", "[any][greedy]") {
  Device& device = lastDevice();
  const auto total = static_cast<Index>(device.properties().totalGlobalMem);
  const std::size_t used = poolUsage(device).usedBytes;
  {
    const DeviceBuffer<char> large(device, total / 4);
    CHECK(poolUsage(device).usedBytes >= used + total / 4);
    DeviceBuffer<char>(device, 64 * mebi).data();
    GpuContext::instance().synchronize();
    CHECK(poolUsage(device).keptBytes >= 64 * mebi);
  }
  GpuContext::instance().synchronize();
  CHECK(poolUsage(device).usedBytes == used);
  CHECK(std::cmp_less_equal(poolUsage(device).keptBytes, total / 8));
  trimPool(device);
  CHECK(poolUsage(device).keptBytes < 64 * mebi);

  // Memory that the pool caches counts as free in a split.
  const auto free = static_cast<Index>(device.memory().freeBytes);
  DeviceBuffer<char>(device, total / 20).data();
  GpuContext::instance().setActiveGPUs({device.id()});
  CHECK_NOTHROW(GpuContext::instance().split(free - total / 40, {.bytesPerItem = 1}));
}

TEST_CASE("an out-of-memory error names the GPU and the bytes, after the pool has been trimmed",
          "[any][greedy]") {
  Device& device = lastDevice();
  if (onContexts()) SKIP("a context can take more than its part of the GPU's memory");
  trimPool(device);
  const auto free = static_cast<Index>(device.memory().freeBytes);
  DeviceBuffer<char>(device, free / 32).data();
  CHECK(DeviceBuffer<char>(device, free - free / 64).data() != nullptr);

  const DeviceBuffer<char> half(device, free / 2);
  for (const Index bytes : {free, 100 * free}) {
    const Error error = errorOf([&] { DeviceBuffer<char>(device, bytes).data(); });
    CHECK_THAT(error.what(), ContainsSubstring("GPU " + std::to_string(device.id()) +
                                               ": out of memory: " + std::to_string(bytes) + " bytes"));
    CHECK_THAT(error.what(), ContainsSubstring("are free"));
    CHECK(error.gpu() == device.id());
  }
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  CHECK(DeviceBuffer(device, std::vector{1, 2}).toVector() == std::vector{1, 2});
}

TEST_CASE("a buffer is not freed while a stream still reads it", "[any][peers]") {
  Device& last = lastDevice();
  Device& first = GpuContext::instance().device(0);
  const auto plainOn = [](cudaStream_t stream) {
    return [=](void* to, const void* from, std::size_t bytes) {
      delay(stream);
      check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    };
  };
  Lease lease = last.lease();
  checkReaderIsSafe(last, last, plainOn(lease.stream()));
  checkReaderIsSafe(last, last, plainOn(nullptr));
  checkReaderIsSafe(last, last, plainOn(cudaStreamPerThread));
  const auto blocking = (DeviceGuard(last), makeStream(cudaStreamDefault));
  checkReaderIsSafe(last, last, plainOn(blocking.get()));
  if (last.openPeer(first).direct()) {
    checkReaderIsSafe(first, last, plainOn(last.stream()));
    checkReaderIsSafe(first, last, plainOn(lease.stream()));
    checkReaderIsSafe(first, last, plainOn(nullptr));
    checkReaderIsSafe(first, last, plainOn(blocking.get()));
  }
  const DeviceGuard guard(last);
  const auto own = makeStream();
  for (Device* owner : {&first, &last}) {
    checkReaderIsSafe(*owner, last, [&](void* to, const void* from, std::size_t bytes) {
      delay(own.get());
      copyBytesAsync(to, from, bytes, own.get());
    });
  }
}

TEST_CASE("a buffer that a body allocates and destroys is not freed while a stream still reads it",
          "[any][peers]") {
  Device& last = lastDevice();
  Device& first = GpuContext::instance().device(0);
  DeviceBuffer<char>(first, 1).data();
  const bool linked = first.openPeer(last).direct();
  GpuContext::instance().run(Split{{last.id(), {0, 1}}}, [&](Device& device, Range) {
    const auto own = makeStream();
    const auto readOn = [](cudaStream_t stream, bool plain) {
      return [=](void* to, const void* from, std::size_t bytes) {
        delay(stream);
        plain ? check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream))
              : copyBytesAsync(to, from, bytes, stream);
      };
    };
    checkReaderIsSafe(device, device, readOn(own.get(), false));
    checkReaderIsSafe(device, device, readOn(nullptr, true));
    if (linked) checkReaderIsSafe(device, first, readOn(first.stream(), true));
  });
}

TEST_CASE("buffers destroyed during a capture do not invalidate it, and are freed later", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  const std::size_t used = poolUsage(device).usedBytes;
  const auto blocking = makeStream(cudaStreamDefault);
  Lease lease = device.lease();
  for (cudaStream_t stream : {device.stream(), lease.stream(), blocking.get(), cudaStreamPerThread}) {
    std::vector<DeviceBuffer<char>> buffers(enoughForABatch);
    for (auto& buffer : buffers) buffer = {device, mebi};
    capture(stream, [&] { buffers.clear(); });
    trimPool(device);
    CHECK(poolUsage(device).usedBytes == used);
    CHECK(poolUsage(device).keptBytes < 64 * mebi);
  }
}

TEST_CASE("freeing a buffer does not make the main stream wait for other streams each time", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  DeviceBuffer<char>(device, 64 * mebi).data();
  trimPool(device);
  const auto blocking = makeStream(cudaStreamDefault);
  std::atomic<bool> open = false;
  GpuContext::instance().enqueue(Split{{device.id(), {0, 1}}}, [&](Device&, Range) {
    queue(blocking.get(), [&] { open.wait(false); });
    for (int i = 0; i < 20; ++i) DeviceBuffer<char>(device, mebi).data();
    CHECK(cudaStreamSynchronize(device.stream()) == cudaSuccess);
    open = true;
    open.notify_all();
  });
  device.synchronize();
}

TEST_CASE("a loop that frees its buffers reuses their memory", "[any]") {
  Device& device = lastDevice();
  trimPool(device);
  const std::size_t before = poolUsage(device).keptBytes;
  for (int i = 0; i < 1000; ++i) DeviceBuffer<char>(device, mebi).data();
  CHECK(poolUsage(device).keptBytes <= before + (device.isSlice() ? 1024 : 128) * mebi);
}

TEST_CASE("allocating a buffer while another stream is captured does not invalidate the capture", "[any]") {
  if (passesAlone({})) return;
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  device.warmUp();
  const auto stream = makeStream();
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_NOTHROW(poolUsage(device));
  CHECK_NOTHROW(DeviceBuffer<char>(device, mebi));
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamEndCapture(stream.get(), &graph) == cudaSuccess);
  check(cudaGraphDestroy(graph));
}

TEST_CASE("a thread that has only a lease does not block on its buffers", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  Lease lease = lastDevice().lease();
  CHECK(countDuring("wait", [&] { DeviceBuffer<int>(lease, 1000).data(); }) == 0);
}

TEST_CASE("a buffer allocated for a lease is ready on its stream", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  Lease lease = device.lease();
  delay(device.stream());
  const DeviceBuffer<int> buffer(lease, 10);
  check(cudaMemsetAsync(buffer.data(), 0, buffer.bytes(), lease.stream()));
  lease.synchronize();
  CHECK(buffer.toVector() == std::vector(10, 0));
}

TEST_CASE("buffers outlive a shutdown, and leak nothing", "[any]") {
  if (passesAlone({})) return;
  Device& device = lastDevice();
  const auto values = randomValues<int>(4 * mebi);
  {
    const DeviceBuffer buffer(device, values);
    const PerDevice<DeviceBuffer<int>> scratch(
        [](Device& owner) { return DeviceBuffer<int>(owner, 64 * mebi); });
    scratch[device];
    GpuContext::instance().shutdown();
    CHECK(buffer.toVector() == values);
    GpuContext::instance().shutdown();
  }
  CHECK_FALSE(device.isStarted());
  if (simulated()) CHECK(totalCount("allocation") + totalCount("stream") + totalCount("event") == 0);
  const PoolUsage usage = poolUsage(device);
  CHECK(usage.usedBytes + usage.keptBytes + usage.stagingBytes == 0);
}

TEST_CASE("after a reset a device buffer is an error, and a pinned one keeps its values", "[any]") {
  if (passesAlone({}, withoutLeakCheck)) return;
  Device& device = allGpus().device(0);
  if (device.isSlice()) SKIP("CUDA refuses a reset while slices exist");
  const auto values = randomValues<int>(mebi);
  const DeviceBuffer stale(device, values);
  const PinnedBuffer<int> pinned(mebi);
  std::ranges::copy(values, pinned.begin());
  check(cudaSetDevice(0));
  check(cudaDeviceReset());
  CHECK_REJECTED("reset GPU 0", stale.data());
  CHECK(DeviceBuffer(device, pinned).toVector() == values);
}

TEST_CASE("access to a pool is enabled and tested for the peers that can reach it", "[simulated]") {
  if (passesAlone({"--gpus", "5", "--fault", "no-p2p:2", "--fault", "corrupt-pool:3", "--fault",
                   "fail:4:cudaMemPoolSetAccess"})) {
    return;
  }
  GpuContext& gpus = allGpus();
  const DeviceBuffer buffer(gpus.device(0), std::vector{1.0, 2.0});
  REQUIRE(gpus.device(1).openPeer(gpus.device(0)).direct());
  scale(gpus.device(1), buffer.data(), 2, 2);
  gpus.synchronize();
  CHECK(buffer.toVector() == std::vector{2.0, 4.0});
  CHECK_FALSE(hasContext(2));
  CHECK_THAT(gpus.device(0).openPeer(gpus.device(3)).reason, ContainsSubstring("pattern in the memory pool"));
  CHECK_THAT(gpus.device(4).openPeer(gpus.device(0)).reason,
             ContainsSubstring("refused access to the memory pool"));
  CHECK(liveCount("peer", 0) + liveCount("peer", 4) == 0);
}

TEST_CASE("buffers that were destroyed before a reset are freed after it", "[any][process]") {
  if (passesAlone({}, withoutLeakCheck)) return;
  Device& device = allGpus().device(0);
  if (device.isSlice()) SKIP("CUDA refuses a reset while slices exist");
  DeviceBuffer<char>(device, 64 * mebi).data();
  check(cudaSetDevice(0));
  check(cudaDeviceReset());
  device.warmUp();
  trimPool(device);
  CHECK(poolUsage(device).keptBytes + poolUsage(device).usedBytes == 0);
}

TEST_CASE("a buffer is not freed while a GPU without a peer link copies it", "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  Device& owner = allGpus().device(0);
  Device& reader = lastDevice();
  const DeviceBuffer<int> result(reader, 1);
  {
    const DeviceBuffer source(owner, std::vector{7});
    const DeviceGuard guard(reader);
    check(cudaMemcpyPeerAsync(result.data(), 1, source.data(), 0, sizeof(int), reader.stream()));
  }
  trimPool(owner);
  CHECK(result.toVector()[0] == 7);
}
