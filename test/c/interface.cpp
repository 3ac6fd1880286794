#include <gpuctx/gpuctx.h>

#include <complex>
#include <cstring>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

#define CHECK_STATUS(status, text, ...)                     \
  do {                                                      \
    CHECK((__VA_ARGS__) == (status));                       \
    CHECK_THAT(gpuctxLastError(), ContainsSubstring(text)); \
  } while (false)

namespace {

int succeed(int /*device*/, int64_t /*begin*/, int64_t /*end*/, void* /*data*/) { return 0; }

/// Records each item's device, and fails unless that device is current.
int recordOwners(int device, int64_t begin, int64_t end, void* data) {
  for (int64_t i = begin; i < end; ++i) static_cast<int*>(data)[i] += device + 1;
  int current = -1;
  return gpuctxCurrent(&current) != GPUCTX_SUCCESS || current != device;
}

std::vector<gpuctxShare> sharesOf(int64_t n, const gpuctxSplitOptions* options = nullptr) {
  std::vector<gpuctxShare> shares(64);
  int count = 0;
  REQUIRE(gpuctxSplit(n, options, shares.data(), 64, &count) == GPUCTX_SUCCESS);
  shares.resize(count);
  return shares;
}

template <class T>
T query(gpuctxStatus (*getter)(int, T*), int device) {
  T value{};
  REQUIRE(getter(device, &value) == GPUCTX_SUCCESS);
  return value;
}

}  // namespace

TEST_CASE("C sees the devices and handles that C++ sees", "[any]") {
  int count = -1;
  CHECK(gpuctxDeviceCount(&count) == GPUCTX_SUCCESS);
  CHECK(count == GpuContext::instance().deviceCount());
  const char* name = nullptr;
  CHECK_STATUS(GPUCTX_REJECTED, count == 0 ? GpuContext::instance().whyNoDevices() : "requested",
               gpuctxDeviceName(count, &name));

  Device& device = lastDevice();
  const int id = device.id();
  CHECK(query(gpuctxDeviceName, id) == device.name());
  CHECK(query(gpuctxDeviceUuid, id) == device.uuid());
  CHECK(query(gpuctxDeviceOrdinal, id) == device.ordinal());
  CHECK(query(gpuctxDeviceProperties, id) == &device.properties());
  CHECK(query(gpuctxDeviceLimits, id).cores == device.cores());
  CHECK(query(gpuctxStream, id) == device.stream());
  CHECK(query(gpuctxCublas, id) == device.cublas());
  CHECK(query(gpuctxCusparse, id) == device.cusparse());
  CHECK(query(gpuctxCudaContext, id) == device.cudaContext());
  double peak = 0;
  CHECK(gpuctxDeviceScore(id, GPUCTX_BANDWIDTH, &peak) == GPUCTX_SUCCESS);
  CHECK(peak == device.score(Score::bandwidth));
  MemoryInfo memory;
  CHECK(gpuctxDeviceMemory(id, &memory.freeBytes, &memory.totalBytes) == GPUCTX_SUCCESS);
  CHECK(memory.totalBytes == device.memory().totalBytes);
  CHECK(gpuctxDeviceRelease(id) == GPUCTX_SUCCESS);
  CHECK(!device.isStarted());
  CHECK(currentContext() == nullptr);
}

TEST_CASE("a C guard restores the context only once, and only on its own thread", "[any]") {
  Device& device = lastDevice();
  gpuctxGuard guard;
  REQUIRE(gpuctxActivate(device.id(), &guard) == GPUCTX_SUCCESS);
  CHECK(currentContext() == device.cudaContext());
  gpuctxStatus elsewhere{};
  onNewThread([&] { elsewhere = gpuctxRestore(&guard); });
  CHECK(elsewhere == GPUCTX_REJECTED);
  CHECK(gpuctxRestore(&guard) == GPUCTX_SUCCESS);
  CHECK(currentContext() == nullptr);
  CHECK_STATUS(GPUCTX_REJECTED, "not active", gpuctxRestore(&guard));
  CHECK(gpuctxActivate(-1, &guard) == GPUCTX_REJECTED);
  CHECK(gpuctxRestore(&guard) == GPUCTX_REJECTED);
}

TEST_CASE("C rejects null pointers and bad counts, and each thread has its own message", "[any]") {
  allGpus();
  int number = 0;
  size_t size = 0;
  double value = 0;
  gpuctxShare share{0, 0, 1};
  const std::vector<std::function<gpuctxStatus()>> nulls{
      [] { return gpuctxDeviceCount(nullptr); },
      [] { return gpuctxDeviceName(0, nullptr); },
      [] { return gpuctxDeviceUuid(0, nullptr); },
      [] { return gpuctxDeviceProperties(0, nullptr); },
      [] { return gpuctxDeviceOrdinal(0, nullptr); },
      [] { return gpuctxDeviceScore(0, 0, nullptr); },
      [&] { return gpuctxDeviceMemory(0, nullptr, &size); },
      [&] { return gpuctxDeviceMemory(0, &size, nullptr); },
      [] { return gpuctxDeviceLimits(0, nullptr); },
      [] { return gpuctxStream(0, nullptr); },
      [] { return gpuctxCublas(0, nullptr); },
      [] { return gpuctxCusparse(0, nullptr); },
      [] { return gpuctxCudaContext(0, nullptr); },
      [] { return gpuctxCurrent(nullptr); },
      [] { return gpuctxActivate(0, nullptr); },
      [] { return gpuctxRestore(nullptr); },
      [] { return gpuctxSetActiveGPUs(nullptr, 1); },
      [] { return gpuctxSetActiveList(nullptr); },
      [] { return gpuctxReject(nullptr); },
      [&] { return gpuctxActiveGPUs(nullptr, 1, &number); },
      [&] { return gpuctxActiveGPUs(&number, 1, nullptr); },
      [&] { return gpuctxSplit(1, nullptr, nullptr, 1, &number); },
      [&] { return gpuctxSplit(1, nullptr, &share, 1, nullptr); },
      [] { return gpuctxRun(nullptr, 1, succeed, nullptr); },
      [&] { return gpuctxRun(&share, 1, nullptr, nullptr); },
      [] { return gpuctxParallelFor(1, nullptr, nullptr, nullptr); },
      [&] { return gpuctxCopyBytes(nullptr, &number, 4); },
      [&] { return gpuctxCopyBytes(&number, nullptr, 4); },
      [&] { return gpuctxDgemm('N', 'N', 1, 1, 1, 1, nullptr, 1, &value, 1, 0, &value, 1); },
      [&] { return gpuctxCgemm('N', 'N', 1, 1, 1, nullptr, &value, 1, &value, 1, &value, &value, 1); },
  };
  for (const auto& call : nulls) {
    gpuctxReject("other");
    CHECK_STATUS(GPUCTX_REJECTED, "null", call());
  }
  CHECK_STATUS(GPUCTX_REJECTED, "maxCount is 0", gpuctxActiveGPUs(&number, 0, &number));
  CHECK_STATUS(GPUCTX_REJECTED, "maxCount is -1", gpuctxSplit(5, nullptr, &share, -1, &number));
  CHECK_STATUS(GPUCTX_REJECTED, "count is -1", gpuctxRun(&share, -1, succeed, nullptr));
  CHECK_STATUS(GPUCTX_REJECTED, "score is 3", gpuctxDeviceScore(0, 3, &value));
  share.end = -1;
  CHECK_STATUS(GPUCTX_REJECTED, "[0, -1)", gpuctxRun(&share, 1, succeed, nullptr));

  std::string elsewhere = "unset";
  onNewThread([&] { elsewhere = gpuctxLastError(); });
  CHECK(elsewhere.empty());
  gpuctxReject(std::string(5000, '{').c_str());
  CHECK(gpuctxLastError() == std::string(2047, '{'));
}

TEST_CASE("C selects devices, splits and runs as C++ does", "[any]") {
  GpuContext& gpus = allGpus();
  const int last = gpus.deviceCount() - 1;
  CHECK(gpuctxSetActiveGPUs(&last, 1) == GPUCTX_SUCCESS);
  CHECK(gpus.activeGPUs() == std::vector{last});
  CHECK(gpuctxSetActiveCount(1) == GPUCTX_SUCCESS);
  CHECK(gpus.activeGPUs() == std::vector{0});
  CHECK(gpuctxSetActiveList(" All ") == GPUCTX_SUCCESS);
  std::vector<int> ids(gpus.deviceCount());
  int count = 0;
  CHECK(gpuctxActiveGPUs(ids.data(), last + 1, &count) == GPUCTX_SUCCESS);
  CHECK(ids == gpus.activeGPUs());

  constexpr int n = 5000;
  std::vector<double> weights(count, 1);
  weights[0] = 3;
  std::vector<double> costs(n, 1);
  costs[7] = 900;
  const gpuctxSplitOptions options{.weights = weights.data(),
                                   .capacities = nullptr,
                                   .deviceCount = count,
                                   .score = 0,
                                   .costs = costs.data(),
                                   .granularity = 8,
                                   .bytesPerItem = 0};
  const Split expected = gpus.split(n, {.weights = weights, .granularity = 8, .costs = costs});
  std::vector<int> owners(n);
  CHECK(gpuctxRun(sharesOf(n, &options).data(), count, recordOwners, owners.data()) == GPUCTX_SUCCESS);
  CHECK(std::ranges::all_of(
      owners, [&](const int& owner) { return owner == expected.owner(&owner - owners.data()) + 1; }));

  std::vector<int> visits(n);
  const gpuctxLoopOptions loop{.granularity = 4, .maxChunk = 100, .score = GPUCTX_FP64};
  const auto visit = [](int, int64_t begin, int64_t end, void* data) -> int {
    for (int64_t i = begin; i < end; ++i) ++static_cast<int*>(data)[i];
    return begin % 4 != 0 || end - begin > 100;
  };
  CHECK(gpuctxParallelFor(n, &loop, visit, visits.data()) == GPUCTX_SUCCESS);
  CHECK(visits == std::vector(n, 1));
}

TEST_CASE("a C body's failure is returned as a status with its code and message, never as an exception",
          "[any]") {
  const int count = allGpus().deviceCount();
  const auto shares = sharesOf(100'000);
  const auto lastFails = [](int, int64_t, int64_t end, void*) {
    return end < 100'000 ? 0 : 40 + gpuctxSynchronize();
  };
  CHECK_STATUS(GPUCTX_BODY_FAILED, "100000) returned 41, after: synchronize was called from inside a body",
               gpuctxRun(shares.data(), count, lastFails, nullptr));
  CHECK(gpuctxLastErrorCode() == 41);
  const auto throws = [](int, int64_t, int64_t, void*) -> int { throw std::bad_alloc(); };
  CHECK_STATUS(GPUCTX_HOST_FAILED, "bad_alloc", gpuctxParallelFor(10, nullptr, throws, nullptr));
  const auto ignoresFailure = [](int, int64_t, int64_t, void*) {
    void* memory = nullptr;
    cudaMalloc(&memory, size_t{1} << 50);
    return 0;
  };
  CHECK_STATUS(GPUCTX_CUDA_FAILED, "cudaErrorMemoryAllocation",
               gpuctxRun(shares.data(), count, ignoresFailure, nullptr));
  CHECK(gpuctxLastErrorCode() == cudaErrorMemoryAllocation);
  CHECK(gpuctxRun(shares.data(), count, succeed, nullptr) == GPUCTX_SUCCESS);
}

TEST_CASE("a fatal error gives GPUCTX_FATAL", "[simulated]") {
  if (passesAlone({"--fault", "bad-access:0"})) return;
  const auto work = [](int device, int64_t, int64_t, void*) {
    queue(GpuContext::instance().device(device).stream(), [] {});
    return 0;
  };
  CHECK_STATUS(GPUCTX_FATAL, "must restart", gpuctxParallelFor(1, nullptr, work, nullptr));
}

TEST_CASE("the C GEMM functions work for all four types", "[any]") {
  allGpus();
  const auto product = []<class T>(T a, T b, const auto& call) {
    const std::array left{a, T(2)};
    const std::array right{b, T(3)};
    T c = 10;
    CHECK(call(left.data(), right.data(), &c) == GPUCTX_SUCCESS);
    return c;
  };
  CHECK(product(4.0F, 5.0F, [](auto a, auto b, auto c) {
          return gpuctxSgemm('t', 'n', 1, 1, 2, 2, a, 2, b, 2, 1, c, 1);
        }) == 62);
  CHECK(product(4.0, 5.0, [](auto a, auto b, auto c) {
          return gpuctxDgemm('N', 'T', 1, 1, 2, 2, a, 1, b, 1, 1, c, 1);
        }) == 62);
  const auto complex = [&]<class T>(T i, const auto gemm) {
    const T beta = 2;
    CHECK(product(i, T(5), [&](auto a, auto b, auto c) {
            return gemm('C', 'N', 1, 1, 2, &i, a, 2, b, 2, &beta, c, 1);
          }) == T(25, 6));
  };
  complex(std::complex<float>(0, 1), gpuctxCgemm);
  complex(std::complex<double>(0, 1), gpuctxZgemm);
}
