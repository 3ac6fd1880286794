#include <cublas_v2.h>
#include <malloc.h>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <random>

#include "support/gpus.hpp"
#include "trust/features.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Works on its own memory and lease, concurrently with other threads.
bool scalesOnALease(Device& device, Device& other, double value) {
  Lease lease = device.lease();
  const DeviceBuffer<double> here(lease, 64);
  lease.synchronize();
  copyBytes(here.data(), std::vector(64, value).data(), here.bytes());
  const DeviceGuard guard(device);
  check(cublasDscal(lease.cublas(), 64, &value, here.data(), 1));
  lease.synchronize();
  Lease there = other.lease();
  const DeviceBuffer<double> copy(there, 64);
  there.synchronize();
  copyBytes(copy.data(), here.data(), here.bytes());
  return copy.toVector() == std::vector(64, value * value);
}

bool takesAStep(GpuContext& gpus, std::mt19937& random) {
  const auto anyDevice = [&]() -> Device& {
    return gpus.device(static_cast<int>(random() % gpus.deviceCount()));
  };
  const auto items = [](Device& device, Range mine) { return device.cublas() ? mine.size() : 0; };
  switch (random() % 5) {
    case 0:
      gpus.setActiveGPUs(1 + anyDevice().id());
      return !gpus.activeGPUs().empty();
    case 1:
      return gpus.sum(gpus.split(1000), items) == 1000;
    case 2:
      return gpus.parallelSum(50, items) == 50;
    case 3: {
      SpreadArray<int> array(gpus.split(100));
      const std::vector values(100, static_cast<int>(random() % 1000));
      array.scatter(values);
      return array.toVector() == values;
    }
    default:
      return scalesOnALease(anyDevice(), anyDevice(), static_cast<double>(random() % 1000));
  }
}

struct Usage {
  long hostBytes = 0;
  long residentBytes = 0;
  long deviceBytes = 0;
  long threads = 0;
};

Usage usageNow() {
  Usage usage;
  malloc_trim(0);
  const struct mallinfo2 heap = mallinfo2();
  usage.hostBytes = static_cast<long>(heap.uordblks + heap.hblkhd);
  std::ifstream("/proc/self/statm") >> usage.residentBytes >> usage.residentBytes;
  usage.residentBytes *= sysconf(_SC_PAGESIZE);
  const MemoryInfo memory = GpuContext::instance().device(0).memory();
  usage.deviceBytes = static_cast<long>(memory.totalBytes - memory.freeBytes);
  usage.threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  return usage;
}

/// CUDA itself grows at first, so a tenth of the steps come before the first reading.
void checkFlat(const char* what, int steps, const std::function<void()>& step) {
  for (int i = 0; i < steps / 10; ++i) step();
  const Usage before = usageNow();
  for (int i = 0; i < steps; ++i) step();
  const Usage after = usageNow();
  std::printf("%d %s: heap %+ld B, resident %+ld B, device %+ld B, threads %+ld\n", steps, what,
              after.hostBytes - before.hostBytes, after.residentBytes - before.residentBytes,
              after.deviceBytes - before.deviceBytes, after.threads - before.threads);
  CHECK(after.hostBytes - before.hostBytes < 1 << 20);
  CHECK(after.residentBytes - before.residentBytes < 16 << 20);
  CHECK(after.deviceBytes <= before.deviceBytes);
  CHECK(after.threads <= before.threads);
}

}  // namespace

TEST_CASE("32 threads may mix leases, runs, copies and setActiveGPUs", "[any]") {
  GpuContext& gpus = allGpus();
  std::atomic<int> wrong = 0;
  std::mutex mutex;
  std::string failure;
  {
    std::vector<std::jthread> threads(32);
    for (unsigned seed = 0; std::jthread& thread : threads) {
      thread = std::jthread([&, random = std::mt19937(++seed)]() mutable {
        try {
          for (int step = 0; step < 15; ++step)
            wrong += takesAStep(gpus, random) && !currentContext() ? 0 : 1;
        } catch (const Error& error) {
          const std::lock_guard lock(mutex);
          failure = error.what();
        }
      });
    }
  }
  CHECK(wrong == 0);
  CHECK(failure == "");  // NOLINT(readability-container-size-empty): this way it is printed
  gpus.shutdown();
}

TEST_CASE("a million runs do not increase the memory use or the thread count", "[endurance]") {
  GpuContext& gpus = allGpus();
  const Split split = oneEach(gpus);
  checkFlat("runs", 1'000'000, [&] {
    gpus.run(split, [](Device& device, Range) { const DeviceBuffer<float> scratch(device, 1000); });
  });
}

TEST_CASE("a hundred shutdowns, with every feature between them, leak no memory and no threads",
          "[endurance]") {
  GpuContext& gpus = allGpus();
  bool right = true;
  checkFlat("shutdowns", 100, [&] {
    for (const Feature& feature : features()) right = feature.isRight() && right;
    gpus.shutdown();
  });
  CHECK(right);
}
