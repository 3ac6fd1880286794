// What only real kernels can show. This program has a static CUDA runtime, whose last error libgpuctx cannot
// see.

#include <gpuctx/gpuctx.h>
#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <atomic>
#include <cstdio>
#include <set>

namespace {

__global__ void nothing() {}

/// Unlike an SM's clock, this one stays valid if a block is preempted and resumes on another SM.
__device__ long long now() {
  long long nanoseconds = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

__device__ void spin(long long nanoseconds) {
  const long long end = now() + nanoseconds;
  while (now() < end) {
  }
}

__global__ void noteSm(unsigned* sms) {
  spin(50'000);
  unsigned sm = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  sms[blockIdx.x] = sm;
}

__global__ void store(int* where) { *where = 1; }

__global__ void fillLate(double* values, double value) {
  spin(10'000'000);
  values[threadIdx.x] = value;
}

__global__ void copyLate(double* to, const double* from) {
  spin(10'000'000);
  to[threadIdx.x] = from[threadIdx.x];
}

int failures = 0;

void expect(bool holds, const char* promise) {
  std::printf("%s: %s\n", holds ? "passed" : "FAILED", promise);
  std::fflush(stdout);
  failures += holds ? 0 : 1;
}

template <class Action>
gpuctx::Error errorOf(const Action& action) {
  try {
    action();
  } catch (const gpuctx::Error& error) {
    return error;
  }
  return gpuctx::Error("none");
}

/// Kernels on the default stream and on a plain stream, beside gpuctx's calls.
void checkOrder(gpuctx::GpuContext& gpus) {
  using namespace gpuctx;
  constexpr int n = 32;
  const Split split = gpus.split(gpus.deviceCount(), {.weights = std::vector(gpus.deviceCount(), 1.0)});
  SpreadArray<double> x(split, {.perItem = n});
  const auto partOn = [&](Device& device) { return x.part(device, split.rangeOf(device.id())); };
  const auto firstOf = [](const double* values) {
    double first = 0;
    check(cudaMemcpy(&first, values, sizeof first, cudaMemcpyDeviceToHost));
    return first;
  };
  dot(x, x).value();
  gpus.enqueue(split,
               [&](Device& device, Range) { fillLate<<<1, n, 0, device.stream()>>>(partOn(device), 1); });
  for (Device& device : gpus.devices()) {
    const DeviceGuard guard(device);
    expect(firstOf(partOn(device)) == 1, "cudaMemcpy follows enqueue");
    fillLate<<<1, n>>>(partOn(device), 2);
  }
  expect(dot(x, x).value() == 4.0 * static_cast<double>(x.size()),
         "dot follows a kernel on the default stream");

  Device& device = gpus.device(gpus.deviceCount() - 1);
  const DeviceGuard guard(device);
  cudaStream_t plain = nullptr;
  check(cudaStreamCreate(&plain));
  for (cudaStream_t stream : {plain, cudaStream_t{}}) {
    for (const Index size : {Index{n}, Index{1} << 28}) {
      {
        const DeviceBuffer<double> source(device, size);
        copyBytes(source.data(), std::vector(n, 3.0).data(), n * sizeof(double));
        check(cudaMemset(partOn(device), 0, n * sizeof(double)));
        copyLate<<<1, n, 0, stream>>>(partOn(device), source.data());
      }
      std::size_t mostKept = 0;
      for (int i = 0; i < 130; ++i) {
        const DeviceBuffer<double> next(device, size);
        check(cudaMemsetAsync(next.data(), 0, n * sizeof(double), device.stream()));
        mostKept = std::max(mostKept, poolUsage(device).keptBytes);
      }
      expect(mostKept <= device.properties().totalGlobalMem / 4, "a host that runs ahead reuses its buffers");
      gpus.synchronize();
      expect(firstOf(partOn(device)) == 3, "a buffer is not reused under a kernel on a blocking stream");
    }
  }
  check(cudaStreamDestroy(plain));
}

}  // namespace

int main() {
  using namespace gpuctx;
  GpuContext& gpus = GpuContext::instance();
  if (gpus.deviceCount() == 0) return 77;
  const Split split = gpus.split(100'000);

  checkOrder(gpus);

  const int victim = gpus.deviceCount() - 1;
  const auto badLaunch = [&](Device& device, Range) {
    nothing<<<1, device.id() == victim ? 4096 : 1, 0, device.stream()>>>();
  };
  expect(errorOf([&] { gpus.run(split, badLaunch); }).gpu() == victim, "run throws for a bad launch");
  expect(errorOf([&] { gpus.enqueue(split, badLaunch); }).gpu() == victim, "enqueue throws for a bad launch");
  // The other devices wait for the victim, or they might take all chunks before its thread starts.
  std::atomic_flag victimHasChunk;
  const auto badChunk = [&](Device& device, Range chunk) {
    if (device.id() == victim && !victimHasChunk.test_and_set()) victimHasChunk.notify_all();
    victimHasChunk.wait(false);
    badLaunch(device, chunk);
  };
  expect(errorOf([&] { gpus.parallelFor(100'000'000, badChunk); }).gpu() == victim,
         "parallelFor throws for a bad launch");

  const gpuctxShare share{victim, 0, 1};
  const auto inC = [](int, int64_t, int64_t, void*) {
    nothing<<<1, 4096>>>();
    return 0;
  };
  expect(gpuctxRun(&share, 1, inC, nullptr) == GPUCTX_CUDA_FAILED, "gpuctxRun fails for a bad launch");
  expect(gpuctxParallelFor(10, nullptr, inC, nullptr) == GPUCTX_CUDA_FAILED, "so does gpuctxParallelFor");

  std::set<std::pair<int, unsigned>> used;
  std::size_t granted = 0;
  gpus.forEachActive([&](Device& device) {
    std::vector<unsigned> sms(8192);
    unsigned* onDevice = nullptr;
    check(cudaMalloc(&onDevice, sms.size() * sizeof(unsigned)));
    noteSm<<<sms.size(), 256, 0, device.stream()>>>(onDevice);
    device.synchronize();
    check(cudaMemcpy(sms.data(), onDevice, sms.size() * sizeof(unsigned), cudaMemcpyDeviceToHost));
    check(cudaFree(onDevice));
    expect(std::ssize(std::set(sms.begin(), sms.end())) == device.properties().multiProcessorCount,
           "a device runs on as many SMs as it reports");
    for (const unsigned sm : sms) used.emplace(device.ordinal(), sm);
    granted += device.properties().multiProcessorCount;
  });
  expect(used.size() == granted, "no two devices share an SM");

  const auto badAccess = [](Device& device, Range) { store<<<1, 1, 0, device.stream()>>>(nullptr); };
  const Error first = errorOf([&] { gpus.run(split, badAccess); });
  expect(first.fatal() && std::string_view(first.what()).ends_with("must restart"), "a bad access is fatal");
  expect(errorOf([&] { gpus.run(split, badAccess); }).fatal(), "so is the next run");
  const auto libraryFails = [](Device&) { check(CUBLAS_STATUS_EXECUTION_FAILED); };
  expect(errorOf([&] { gpus.forEachActive(libraryFails); }).fatal(), "so is a failure of cuBLAS after it");
  expect(errorOf([&] { gpus.shutdown(); }).fatal(), "shutdown says so, and does not hang");
  return failures;
}
