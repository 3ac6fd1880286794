#include <gpuctx/linalg.hpp>

#include <algorithm>
#include <future>
#include <latch>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

TEST_CASE("a run on one device does not block enqueue, dot or a copy on another", "[any]") {
  GpuContext& gpus = allGpus(2);
  gpus.warmUp();
  const Split second({{1, {0, 100}}});
  std::latch inBody(1);
  std::promise<void> othersDone;
  const std::future<void> done = othersDone.get_future();
  std::future_status status{};
  std::jthread longRun([&] {
    gpus.run(Split({{0, {0, 1}}}), [&](Device&, Range) {
      inBody.count_down();
      status = done.wait_for(std::chrono::seconds(60));
    });
  });
  inBody.wait();

  SpreadArray<double> x(second);
  x.scatter(std::vector(100, 2.0));
  Index items = 0;
  gpus.enqueue(second, [&](Device&, Range range) { items += range.size(); });
  gpus.run(second, [&](Device&, Range range) { items += range.size(); });
  CHECK(items == 200);
  CHECK(dot(x, x).value() == 400);
  CHECK(x.toVector() == std::vector(100, 2.0));
  othersDone.set_value();
  longRun.join();
  CHECK(status == std::future_status::ready);
}

TEST_CASE("a thread that runs in a loop does not starve another", "[any]") {
  GpuContext& gpus = allGpus();
  const Split split = oneEach(gpus);
  const SpreadArray<int> array(split);
  std::atomic<int> runs = 0;
  const std::jthread looping([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++runs)
      gpus.run(split, [](Device&, Range) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
  });
  std::array<int, 15> runsWaitedFor{};
  for (int& count : runsWaitedFor) {
    for (const int last = runs; runs == last;) std::this_thread::yield();
    const int before = runs;
    array.toVector();
    count = runs - before;
  }
  // The median, since this thread may lose its CPU between reading the count and locking.
  std::ranges::sort(runsWaitedFor);
  CHECK(runsWaitedFor[runsWaitedFor.size() / 2] <= 3);
}

TEST_CASE("threads that name the same devices in opposite orders neither deadlock nor overlap", "[any]") {
  GpuContext& gpus = allGpus(2);
  std::array<std::atomic<int>, 2> inside{};
  std::atomic<int> overlaps = 0;
  const auto repeat = [&](int first, int second) {
    for (int i = 0; i < 200; ++i) {
      gpus.run(Split({{first, {0, 1}}, {second, {1, 2}}}), [&](Device& device, Range) {
        overlaps += inside[device.id()]++;
        std::this_thread::yield();
        --inside[device.id()];
      });
    }
  };
  std::jthread other(repeat, 1, 0);
  repeat(0, 1);
  other.join();
  CHECK(overlaps == 0);
}

TEST_CASE("a capture in one thread's body survives another thread's calls on another device", "[any]") {
  GpuContext& gpus = allGpus(2);
  gpus.warmUp();
  Device& other = gpus.device(1);
  SpreadArray<double> x(Split({{1, {0, 4}}}));
  const DeviceBuffer values(other, std::vector(4, 3.0));
  std::latch capturing(1);
  std::latch called(1);
  cudaError_t status = cudaErrorUnknown;
  std::jthread capturer([&] {
    gpus.run(Split({{0, {0, 1}}}), [&](Device& device, Range) {
      cudaStreamBeginCapture(device.stream(), cudaStreamCaptureModeThreadLocal);
      capturing.count_down();
      called.wait();
      cudaGraph_t graph = nullptr;
      status = cudaStreamEndCapture(device.stream(), &graph);
      if (graph) cudaGraphDestroy(graph);
    });
  });
  capturing.wait();
  CHECK_NOTHROW(x.scatter(values.span()));
  CHECK_NOTHROW(gpus.run(x.split(), doNothing));
  called.count_down();
  capturer.join();
  CHECK(status == cudaSuccess);
  CHECK(x.toVector() == std::vector(4, 3.0));
}
