// The suite is built twice. A null stream here is the legacy default stream in one build, and the per-thread
// default stream in the other.

#include <gpuctx/gpuctx.h>
#include <gpuctx/linalg.hpp>

#include <catch2/generators/catch_generators.hpp>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

constexpr Index size = 256;

/// Enqueues a delay and then a copy on a stream of the current device.
void copyLate(double* to, const double* from, cudaStream_t stream) {
  delay(stream);
  check(cudaMemcpyAsync(to, from, size * sizeof(double), cudaMemcpyDefault, stream));
}

/// Reads the last element with a plain cudaMemcpy.
double lastOf(Device& device, const double* values) {
  const DeviceGuard guard(device);
  double last = 0;
  check(cudaMemcpy(&last, values + size - 1, sizeof last, cudaMemcpyDeviceToHost));
  return last;
}

PerDevice<DeviceBuffer<double>> filledWith(double value) {
  PerDevice<DeviceBuffer<double>> buffers(
      [=](Device& device) { return DeviceBuffer(device, std::vector(size, value)); });
  for (Device& device : GpuContext::instance().activeDevices()) buffers[device];
  return buffers;
}

}  // namespace

TEST_CASE("an array's operations are ordered with earlier and later work on the default stream", "[any]") {
  GpuContext& gpus = allGpus();
  const auto twos = filledWith(2);
  SpreadArray<double> x(oneEach(gpus), {.perItem = size});
  const auto partOn = [&](Device& device) { return x.part(device, x.split().rangeOf(device.id())); };
  norm(x).value();
  gpus.forEachActive([&](Device& device) { copyLate(partOn(device), twos[device].data(), nullptr); });
  CHECK(dot(x, x).value() == 4.0 * static_cast<double>(x.size()));

  for (Device& device : gpus.activeDevices()) {
    const DeviceGuard guard(device);
    copyLate(partOn(device), twos[device].data(), nullptr);
  }
  axpby(0, x, 3, x);
  for (Device& device : gpus.activeDevices()) CHECK(lastOf(device, partOn(device)) == 6);
}

TEST_CASE("a body's default stream waits for earlier work, and later work waits for it", "[any]") {
  GpuContext& gpus = allGpus();
  const auto ones = filledWith(1);
  const auto first = filledWith(0);
  const auto second = filledWith(0);
  const auto third = filledWith(0);
  const Split split = oneEach(gpus);
  const auto onDefault = [&](Device& device, Range) {
    check(cudaMemcpyAsync(second[device].data(), first[device].data(), size * sizeof(double),
                          cudaMemcpyDefault));
    delay(nullptr);
  };
  gpus.enqueue(split, [&](Device& device, Range) {
    copyLate(first[device].data(), ones[device].data(), device.stream());
  });
  GENERATE(true, false) ? gpus.run(split, onDefault) : gpus.enqueue(split, onDefault);
  gpus.enqueue(split, [&](Device& device, Range) {
    copyLate(third[device].data(), second[device].data(), device.stream());
  });
  for (Device& device : gpus.activeDevices()) CHECK(lastOf(device, third[device].data()) == 1);
}

TEST_CASE("streamThrough's downloads wait for a body that works on the default stream", "[any]") {
  allGpus();
  const auto x = randomValues<double>(GENERATE(Index{10}, mebi));
  std::vector<double> y(x.size());
  streamThrough(std::ssize(x), std::tuple{input(x), output(y)},
                [](Device&, Range chunk, const double* in, double* out) {
                  if (chunk.begin == 0) delay(nullptr);
                  return cudaMemcpyAsync(out, in, chunk.size() * sizeof(double), cudaMemcpyDefault);
                });
  CHECK(y == x);
}

TEST_CASE("on a whole GPU, calls that use the main stream are ordered with the default stream",
          "[any][peers]") {
  Device& device = lastDevice();
  Device& other = GpuContext::instance().device(0);
  if (device.isSlice()) SKIP("on a slice, only runs, arrays and products are ordered with it");
  const auto ones = filledWith(1);
  const auto first = filledWith(0);
  const auto second = filledWith(0);
  device.openPeer(other);
  const DeviceGuard guard(device);
  SECTION("a copy, within the GPU or from another") {
    Device& source = GENERATE(true, false) ? device : other;
    {
      const DeviceGuard there(source);
      copyLate(first[source].data(), ones[source].data(), nullptr);
    }
    copyBytesAsync(second[device].data(), first[source].data(), size * sizeof(double), device.stream());
  }
  SECTION("orderAfter") {
    {
      const DeviceGuard there(other);
      copyLate(first[other].data(), ones[other].data(), nullptr);
    }
    device.orderAfter(other);
    check(cudaMemcpyPeerAsync(second[device].data(), device.ordinal(), first[other].data(), other.ordinal(),
                              size * sizeof(double), device.stream()));
    device.orderAfter(device.stream());
  }
  SECTION("a lease") {
    copyLate(first[device].data(), ones[device].data(), nullptr);
    copyLate(second[device].data(), first[device].data(), device.lease().stream());
  }
  SECTION("forEachActive") {
    copyLate(first[device].data(), ones[device].data(), nullptr);
    GpuContext::instance().forEachActive(
        [&](Device& each) { copyLate(second[each].data(), first[each].data(), each.stream()); });
  }
  CHECK(lastOf(device, second[device].data()) == 1);
}

TEST_CASE("a captured enqueue has all its devices in the graph", "[any]") {
  GpuContext& gpus = allGpus();
  Device& lead = gpus.device(0);
  const auto ones = filledWith(1);
  const auto first = filledWith(0);
  const auto second = filledWith(0);
  const DeviceGuard guard(lead);
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  cudaStream_t origin = GENERATE(true, false) ? lead.stream() : cudaStreamPerThread;
  const bool usesDefault = !lead.isSlice();
#else
  cudaStream_t origin = lead.stream();
  const bool usesDefault = false;
#endif
  const auto graph = capture(origin, [&] {
    gpus.enqueue(oneEach(gpus), [&](Device& device, Range) {
      return cudaMemcpyAsync(first[device].data(), ones[device].data(), size * sizeof(double),
                             cudaMemcpyDefault, device.stream());
    });
    gpus.enqueue(oneEach(gpus), [&](Device& device, Range) {
      return cudaMemcpyAsync(second[device].data(), first[device].data(), size * sizeof(double),
                             cudaMemcpyDefault, usesDefault ? nullptr : device.stream());
    });
  });
  gpus.synchronize();
  for (Device& device : gpus.activeDevices())
    CHECK(lastOf(device, first[device].data()) + lastOf(device, second[device].data()) == 0);
  check(cudaGraphLaunch(graph.get(), origin));
  check(cudaStreamSynchronize(origin));
  for (Device& device : gpus.activeDevices()) CHECK(lastOf(device, second[device].data()) == 1);
}

TEST_CASE("products wait for active devices that the matrix does not use", "[any]") {
  GpuContext& gpus = allGpus(2);
  const std::vector one{1.0};
  DenseMatrix<double> dense(1, 1, one.data(), 1, DenseLayout{Cut::rows, Split{{0, {0, 1}}}});
  SparseMatrix<double> sparse(1, 1, std::vector{0, 1}, std::vector{0}, one);
  const PinnedBuffer<double> x(1);
  std::vector<double> y(1);
  for (const bool isDense : {true, false}) {
    x[0] = 0;
    gpus.enqueue(Split{{!isDense && sparse.rowSplit().owner(0) == 1 ? 0 : 1, {0, 1}}},
                 [&](Device& device, Range) {
                   delay(device.stream());
                   queue(device.stream(), [&] { x[0] = 3; });
                 });
    isDense ? dense.multiply(1, x, 0, y) : sparse.multiply(1, x, 0, y);
    CHECK(y[0] == 3);
    gpus.synchronize();
  }
}

TEST_CASE("products read host memory only after the default stream has written it", "[any]") {
  GpuContext& gpus = allGpus();
  const Index columns = GENERATE(Index{4}, Index{5000});
  const std::vector ones(columns, 1.0);
  std::vector<int> indices(columns);
  for (int i = 0; i < columns; ++i) indices[i] = i;
  DenseMatrix<double> dense(1, columns, ones.data(), 1, DenseLayout{Cut::rows, gpus.split(1)});
  SparseMatrix<double> sparse(1, columns, std::vector<Index>{0, columns}, indices, ones);
  const PinnedBuffer<double> x(columns);
  const PinnedBuffer<double> y(1);
  const auto checkOn = [&](int id, const auto& multiply) {
    multiply();
    const DeviceGuard guard(gpus.device(id));
    std::ranges::fill(x, 0);
    delay(nullptr);
    queue(nullptr, [&] { std::ranges::fill(x, 2); });
    multiply();
    CHECK(y[0] == 2 * columns);
  };
  checkOn(dense.rowSplit().owner(0), [&] { dense.multiply(1, x, 0, y); });
  checkOn(sparse.rowSplit().owner(0), [&] { sparse.multiply(1, x, 0, y); });
  const PinnedBuffer<double> a(columns);
  std::ranges::fill(a, 1);
  checkOn(gpus.fastest(Score::fp64).id(),
          [&] { gemm('N', 'N', 1, 1, columns, 1.0, a.data(), 1, x.data(), columns, 0.0, y.data(), 1); });
}

TEST_CASE("a product reads x only once, while nothing is writing it", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  Device& device = lastDevice();
  const std::vector ones(4, 1.0);
  DenseMatrix<double> dense(1, 4, ones.data(), 1, DenseLayout{Cut::rows, GpuContext::instance().split(1)});
  std::vector x(4, 0.0);
  std::vector y(1, 0.0);
  queue(device.stream(), [&] { x = ones; });
  CHECK(countDuring("bytes-from-host", [&] { dense.multiply(1, x, 0, y); }) == 4 * sizeof(double));
  CHECK(y[0] == 4);
}

TEST_CASE("gpuctxUsePerThreadStreams orders calls with this thread's stream, and not with other threads'",
          "[any]") {
  if (passesAlone({})) return;
  gpuctxUsePerThreadStreams();
  Device& device = lastDevice();
  if (device.isSlice()) SKIP("a slice is ordered with all threads' streams");
  const auto ones = filledWith(1);
  const auto first = filledWith(0);
  const DeviceGuard guard(device);
  std::atomic<bool> open = false;
  std::atomic<bool> isQueued = false;
  const std::jthread neighbour([&] {
    device.makeCurrent();
    queue(cudaStreamPerThread, [&] { open.wait(false); });
    isQueued = true;
    isQueued.notify_all();
    open.wait(false);
  });
  isQueued.wait(false);
  GpuContext::instance().enqueue(Split{{device.id(), {0, 1}}}, [&](Device&, Range) {
    check(cudaMemcpyAsync(first[device].data(), ones[device].data(), size * sizeof(double), cudaMemcpyDefault,
                          device.stream()));
  });
  double last = 0;
  check(cudaMemcpyAsync(&last, first[device].data(), sizeof last, cudaMemcpyDefault, cudaStreamPerThread));
  check(cudaStreamSynchronize(cudaStreamPerThread));
  open = true;
  open.notify_all();
  CHECK(last == 1);
}
