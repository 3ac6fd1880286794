#include <cublas_v2.h>
#include <sched.h>
#include <filesystem>
#include <latch>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

std::atomic<Index> countedByFunction = 0;
void addUpItems(Device& /*device*/, Range range) { countedByFunction += range.size(); }

/// Sets the last error, and does not throw.
void failQuietly() {
  void* memory = nullptr;
  cudaMalloc(&memory, std::size_t{1} << 50);
}

std::ptrdiff_t threadCount() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                       std::filesystem::directory_iterator());
}

}  // namespace

TEST_CASE("run calls the bodies concurrently, each on its device, and returns when the work is done",
          "[any]") {
  GpuContext& gpus = allGpus();
  const int count = gpus.deviceCount();
  std::latch together(count);
  std::vector<int> current(count, -1);
  std::atomic<int> finished = 0;
  gpus.run(oneEach(gpus), [&](Device& device, Range range) {
    together.arrive_and_wait();
    if (currentContext() == device.cudaContext()) current[range.begin] = gpus.current().id();
    delay(device.stream());
    queue(device.stream(), [&] { ++finished; });
  });
  CHECK(current == gpus.activeGPUs());
  CHECK(finished == count);
}

TEST_CASE("an empty share gets no call, and a plain function is a body", "[any]") {
  GpuContext& gpus = allGpus();
  CHECK(gpus.sum(gpus.split(1), [](Device&, Range) { return 1; }) == 1);
  CHECK(gpus.sum(gpus.split(0), [](Device&, Range) { return 1; }) == 0);
  countedByFunction = 0;
  gpus.run(Split({{0, {5, 12}}}), addUpItems);
  gpus.run(Split(), addUpItems);
  CHECK(countedByFunction == 7);
  CHECK_FAILS(noDevice, "GPU 99 requested", gpus.run(Split({{0, {0, 1}}, {99, {1, 2}}}), addUpItems));
  CHECK(countedByFunction == 7);
}

TEST_CASE("a dot product over all devices is correct, and sums are added in share order", "[any]") {
  GpuContext& gpus = allGpus();
  std::vector<double> values(10'001);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  const double squares = gpus.sum(gpus.split(std::ssize(values)), [&](Device& device, Range range) {
    const Array mine(std::vector(values.begin() + range.begin, values.begin() + range.end));
    double result = 0;
    check(cublasDdot_64(device.cublas(), range.size(), mine.data(), 1, mine.data(), 1, &result));
    return result;
  });
  CHECK(squares == 10'000.0 * 10'001 * 20'001 / 6);
  const std::string word = gpus.sum(oneEach(gpus), [&](Device&, Range range) {
    std::this_thread::sleep_for(std::chrono::milliseconds(gpus.deviceCount() - range.begin));
    return std::string(1, static_cast<char>('a' + range.begin));
  });
  CHECK(std::ssize(word) == gpus.deviceCount());
  CHECK(std::ranges::is_sorted(word));
}

TEST_CASE("enqueue calls the bodies one after another on this thread, and does not block", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.warmUp();
  std::vector<int> order;
  std::atomic<bool> returned = false;
  std::atomic<int> finished = 0;
  gpus.enqueue(oneEach(gpus), [&, caller = std::this_thread::get_id()](Device& device, Range) {
    if (std::this_thread::get_id() == caller) order.push_back(gpus.current().id());
    queue(device.stream(), [&] {
      returned.wait(false);
      ++finished;
    });
  });
  returned = true;
  returned.notify_all();
  gpus.synchronize();
  CHECK(order == gpus.activeGPUs());
  CHECK(finished == gpus.deviceCount());
}

TEST_CASE("a body's exception arrives unchanged, after all devices have finished", "[any]") {
  struct Mine {};
  GpuContext& gpus = allGpus();
  std::atomic<int> finished = 0;
  const auto body = [&](Device& device, Range range) {
    delay(device.stream());
    queue(device.stream(), [&] { ++finished; });
    if (range.end == gpus.deviceCount()) throw Mine();
  };
  CHECK_THROWS_AS(gpus.run(oneEach(gpus), body), Mine);
  CHECK(finished == gpus.deviceCount());
  CHECK_THROWS_AS(gpus.enqueue(oneEach(gpus), body), Mine);
  CHECK(finished == 2 * gpus.deviceCount());
  CHECK_NOTHROW(gpus.run(oneEach(gpus), doNothing));
}

TEST_CASE("an unchecked failure in a body is an error that names the GPU and the range", "[any]") {
  GpuContext& gpus = allGpus();
  for (const int victim : {0, gpus.deviceCount() - 1}) {
    const auto body = [&](Device& device, Range) {
      if (device.id() == victim) failQuietly();
    };
    const Error error = errorOf([&] { gpus.run(oneEach(gpus), body); });
    CHECK_THAT(error.what(), ContainsSubstring("GPU " + std::to_string(victim) + ": the work on items [" +
                                               std::to_string(victim)));
    CHECK(error.gpu() == victim);
    CHECK(error.status() == cudaErrorMemoryAllocation);
    CHECK(errorOf([&] { gpus.enqueue(oneEach(gpus), body); }).gpu() == victim);
    CHECK(cudaPeekAtLastError() == cudaSuccess);
    CHECK_NOTHROW(gpus.run(oneEach(gpus), doNothing));
  }
}

TEST_CASE("an earlier last error is not reported, is not lost, and does not hide a new one", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.warmUp();
  failQuietly();
  CHECK_NOTHROW(gpus.run(oneEach(gpus), doNothing));
  CHECK_NOTHROW(gpus.enqueue(oneEach(gpus), doNothing));
  CHECK_THROWS_AS(gpus.run(Split({{0, {0, 1}}}), [](Device&, Range) { failQuietly(); }), Error);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
}

TEST_CASE("an unchecked failure in a progress callback is an error too", "[any]") {
  GpuContext& gpus = allGpus();
  CHECK_FAILS(outOfMemory, "progress callback",
              gpus.parallelFor(1000, {.progress = [](Index, Index) { failQuietly(); }}, doNothing));
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("the simulator finds bodies that write the same memory", "[simulated]") {
  if (const auto outcome = rerun({"--gpus", "4"})) {
    CHECK_THAT(outcome->output, ContainsSubstring("race: it writes pinned memory"));
    return;
  }
  GpuContext& gpus = allGpus();
  void* shared = nullptr;
  check(cudaMallocHost(&shared, 8));
  for (int run = 0; run < 10; ++run) {
    gpus.run(oneEach(gpus),
             [&](Device& device, Range) { check(cudaMemsetAsync(shared, 0, 8, device.stream())); });
  }
}

TEST_CASE("a fatal error is reported as fatal, and no wait hangs on it", "[simulated]") {
  if (passesAlone({"--gpus", "3", "--fault", "bad-access:1"})) return;
  GpuContext& gpus = allGpus();
  const auto work = [](Device& device, Range) { queue(device.stream(), [] {}); };
  const Error error = errorOf([&] { gpus.run(oneEach(gpus), work); });
  CHECK(error.fatal());
  CHECK(error.gpu() == 1);
  CHECK_THAT(error.what(), ContainsSubstring("must restart"));
  CHECK(errorOf([&] { gpus.parallelFor(1000, work); }).fatal());
  CHECK(errorOf([&] {
          gpus.run(Split({{1, {0, 1}}}), [](Device& device, Range) { device.cublas(); });
        }).fatal());
  CHECK(errorOf([&] { gpus.synchronize(); }).fatal());
  const auto threadsBefore = threadCount();
  CHECK(errorOf([&] { gpus.shutdown(); }).fatal());
  CHECK(threadCount() == threadsBefore);  // the driver can deadlock when a thread exits
}

TEST_CASE("inside a body, calls that lock devices are an error, and the others work", "[any]") {
  GpuContext& gpus = allGpus();
  const Split split = oneEach(gpus);
  const std::vector<std::function<void()>> calls{[&] { gpus.run(split, doNothing); },
                                                 [&] { gpus.enqueue(split, doNothing); },
                                                 [&] { gpus.parallelFor(1, doNothing); },
                                                 [&] { gpus.synchronize(); },
                                                 [&] { gpus.shutdown(); },
                                                 [&] { gpus.warmUp(); },
                                                 [&] { gpus.device(0).release(); }};
  for (const auto& call : calls) {
    CHECK_REJECTED("from inside a body", gpus.run(split, [&](Device&, Range) { call(); }));
    CHECK_REJECTED("from inside a body", gpus.enqueue(split, [&](Device&, Range) { call(); }));
  }
  CHECK_NOTHROW(gpus.run(split, [&](Device& device, Range) {
    gpus.setActiveGPUs(1);
    gpus.split(10);
    device.lease().synchronize();
    device.synchronize();
  }));
}

TEST_CASE("runs from several threads on the same devices are serialized", "[any]") {
  GpuContext& gpus = allGpus();
  const Split split = oneEach(gpus);
  std::vector<int> visits(split.size());
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 100; ++i) gpus.run(split, [&](Device&, Range range) { ++visits[range.begin]; });
      });
    }
  }
  CHECK(visits == std::vector(split.size(), 400));
}

TEST_CASE("a timed run reports every share", "[any]") {
  GpuContext& gpus = allGpus();
  const Split split = gpus.split(2);
  const RunReport report = gpus.timedRun(split, [](Device& device, Range) { delay(device.stream()); });
  REQUIRE(report.devices.size() == split.size());
  for (std::size_t i = 0; i < split.size(); ++i) {
    CHECK(report.devices[i].device == split[i].device);
    CHECK(report.devices[i].items == split[i].range.size());
    CHECK((report.devices[i].busySeconds > 0) == !split[i].range.empty());
  }
  CHECK(report.efficiency > 0);
  CHECK(report.efficiency <= 1);
}

TEST_CASE("workers use the process's CPUs though the caller is pinned, sleep when idle, and exit at shutdown",
          "[simulated]") {
  if (passesAlone({"--gpus", "3"})) return;
  GpuContext& gpus = allGpus();
  const auto cpusOfWorker = [&] {
    cpu_set_t mask{};
    gpus.run(oneEach(gpus), [&](Device& device, Range) {
      if (device.id() == 2) sched_getaffinity(0, sizeof mask, &mask);
    });
    return CPU_COUNT(&mask);
  };
  cpu_set_t all{};
  cpu_set_t one{};
  sched_getaffinity(0, sizeof all, &all);
  const int here = sched_getcpu();
  CPU_SET(here, &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  onNewThread([] {});  // ThreadSanitizer starts its own thread along with the first one
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const auto threadsBefore = threadCount();
  CHECK(cpusOfWorker() == CPU_COUNT(&all));
  gpus.setWorkerCPUs(std::vector{here});
  CHECK(cpusOfWorker() == 1);
  CHECK_REJECTED("CPU 100000 requested", gpus.setWorkerCPUs(std::vector{100'000}));

  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CHECK(std::clock() - start < CLOCKS_PER_SEC / 20);
  gpus.shutdown();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // a joined thread lingers in /proc
  CHECK(threadCount() == threadsBefore);
}

TEST_CASE("a profiler sees each body, named by device and range", "[simulated]") {
  if (const auto outcome =
          rerun({"--gpus", "2"}, {"NVTX_INJECTION64_PATH=" + built("test/libprofiler.so")})) {
    CHECK_THAT(outcome->output,
               ContainsSubstring("push gpuctx GPU 0 [0, 5)\npop\npush gpuctx GPU 1 [5, 10)\npop\n"));
    return;
  }
  allGpus().enqueue(allGpus().split(10), doNothing);
}

TEST_CASE("a status that a body returns is checked", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.run(oneEach(gpus), [](Device&, Range) { return cudaSuccess; });
  CHECK_REJECTED("cudaErrorInvalidValue",
                 gpus.run(oneEach(gpus), [](Device&, Range) { return cudaErrorInvalidValue; }));
  CHECK_REJECTED("cudaErrorInvalidValue",
                 gpus.parallelFor(9, [](Device&, Range) { return cudaErrorInvalidValue; }));
}

TEST_CASE("a status is never added up, and never ignored", "[any]") {
  const auto returnsStatus = [](Device&, Range) { return CUBLAS_STATUS_EXECUTION_FAILED; };
  const auto canSum = [](const auto& body) {
    return requires(GpuContext& gpus) { gpus.sum(Split(), body); };
  };
  const auto canSumInParallel = [](const auto& body) {
    return requires(GpuContext& gpus) { gpus.parallelSum(9, body); };
  };
  const auto returnsCount = [](Device&, Range range) { return range.size(); };
  CHECK((canSum(returnsCount) && canSumInParallel(returnsCount)));
  CHECK_FALSE((canSum(returnsStatus) || canSumInParallel(returnsStatus)));
  CHECK_REJECTED("cudaErrorInvalidValue",
                 allGpus().forEachActive([](Device&) { return cudaErrorInvalidValue; }));
}
