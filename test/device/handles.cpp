#include <cublas_v2.h>
#include <cusparse.h>
#include <latch>
#include <mutex>
#include <set>

#include "support/gpus.hpp"
#include "trust/features.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

constexpr float nearOne = 1 + 0x1p-20F;

/// An entry of a matrix of `nearOne` after a product with the identity.
float throughIdentity(Device& device, cublasHandle_t handle, cudaStream_t stream) {
  constexpr int n = 256;
  constexpr std::size_t size = std::size_t{n} * n;
  const auto guard = device.activate();
  std::vector<float> identity(size, 0);
  for (std::size_t i = 0; i < size; i += n + 1) identity[i] = 1;
  const Array a(std::vector(size, nearOne));
  const Array b(identity);
  const Array<float> c(size);
  const float one = 1;
  const float zero = 0;
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a.data(), n, b.data(), n, &zero,
                    c.data(), n));
  return c.read(stream)[0];
}

void disturb(cublasHandle_t blas, cusparseHandle_t sparse) {
  check(cublasSetStream(blas, nullptr));
  check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  check(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
  check(cublasSetAtomicsMode(blas, CUBLAS_ATOMICS_ALLOWED));
  check(cublasSetSmCountTarget(blas, 1));
  check(cusparseSetStream(sparse, nullptr));
  check(cusparseSetPointerMode(sparse, CUSPARSE_POINTER_MODE_DEVICE));
}

auto settingsOf(cublasHandle_t blas, cusparseHandle_t sparse) {
  std::tuple<cudaStream_t, cudaStream_t, cublasPointerMode_t, cusparsePointerMode_t, cublasMath_t,
             cublasAtomicsMode_t, int>
      settings;
  auto& [blasStream, sparseStream, blasPointers, sparsePointers, math, atomics, sms] = settings;
  check(cublasGetStream(blas, &blasStream));
  check(cublasGetPointerMode(blas, &blasPointers));
  check(cublasGetMathMode(blas, &math));
  check(cublasGetAtomicsMode(blas, &atomics));
  check(cublasGetSmCountTarget(blas, &sms));
  check(cusparseGetStream(sparse, &sparseStream));
  check(cusparseGetPointerMode(sparse, &sparsePointers));
  return settings;
}

bool hasDefaults(const Device& device, cublasHandle_t blas, cusparseHandle_t sparse, cudaStream_t stream) {
  return settingsOf(blas, sparse) ==
         std::tuple(stream, stream, CUBLAS_POINTER_MODE_HOST, CUSPARSE_POINTER_MODE_HOST, CUBLAS_DEFAULT_MATH,
                    CUBLAS_ATOMICS_NOT_ALLOWED,
                    device.isSlice() ? device.properties().multiProcessorCount : 0);
}

}  // namespace

TEST_CASE("handles belong to their own device, whichever was current when they were created", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.shutdown();
  gpus.device(0).makeCurrent();
  for (Device& device : gpus.devices()) {
    CHECK(hasDefaults(device, device.cublas(), device.cusparse(), device.stream()));
    CHECK(throughIdentity(device, device.cublas(), device.stream()) == nearOne);
    Lease lease = device.lease();
    CHECK(hasDefaults(device, lease.cublas(), lease.cusparse(), lease.stream()));
    if (!simulated() || device.isSlice()) continue;
    CHECK(liveCount("cublas", device.ordinal()) == 2);
    CHECK(liveCount("cusparse", device.ordinal()) == 2);
    CHECK(liveCount("stream", device.ordinal()) == 2);
  }
  gpus.shutdown();
}

TEST_CASE("concurrent threads get the same handle", "[any]") {
  Device& device = lastDevice();
  device.release();
  std::vector<cublasHandle_t> handles(16);
  std::latch start(std::ssize(handles));
  {
    std::vector<std::jthread> threads;
    threads.reserve(handles.size());
    for (cublasHandle_t& handle : handles) {
      threads.emplace_back([&] {
        start.arrive_and_wait();
        handle = device.cublas();
      });
    }
  }
  CHECK(handles == std::vector(16, device.cublas()));
}

TEST_CASE("precision is full unless TF32 is asked for, per device", "[any]") {
  Device& device = lastDevice();
  if (device.computeCapability().major < 8 && !simulated()) SKIP("this GPU has no TF32");
  CHECK(throughIdentity(device, device.cublas(), device.stream()) == nearOne);
  device.setMathMode(MathMode::tf32);
  CHECK(throughIdentity(device, device.cublas(), device.stream()) == 1);
  cublasMath_t math{};
  check(cublasGetMathMode(device.cublas(), &math));
  CHECK(math == CUBLAS_TF32_TENSOR_OP_MATH);  // CUBLAS_TENSOR_OP_MATH would allow FP16 too
  Lease lease = device.lease();
  CHECK(throughIdentity(device, lease.cublas(), lease.stream()) == 1);
  if (Device& other = GpuContext::instance().device(0); &other != &device) {
    CHECK(throughIdentity(other, other.cublas(), other.stream()) == nearOne);
  }
  device.setMathMode(MathMode::full);
  CHECK(throughIdentity(device, device.cublas(), device.stream()) == nearOne);
}

TEST_CASE("each body and each lease starts with the defaults", "[any]") {
  GpuContext& gpus = allGpus();
  std::atomic<int> spoilt = 0;
  const auto body = [&](Device& device, Range) {
    spoilt += hasDefaults(device, device.cublas(), device.cusparse(), device.stream()) ? 0 : 1;
    disturb(device.cublas(), device.cusparse());
  };
  gpus.run(oneEach(gpus), body);
  gpus.run(oneEach(gpus), body);
  gpus.enqueue(oneEach(gpus), body);
  gpus.parallelFor(64, {.maxChunk = 1}, body);
  CHECK(spoilt == 0);
  gpus.run(oneEach(gpus), doNothing);
  for (int i = 0; i < 2; ++i) {
    Lease lease = lastDevice().lease();
    CHECK(hasDefaults(lease.device(), lease.cublas(), lease.cusparse(), lease.stream()));
    disturb(lease.cublas(), lease.cusparse());
  }
}

TEST_CASE("every feature works whatever the user has set on the handles, and preserves those settings",
          "[any]") {
  GpuContext& gpus = allGpus();
  for (Device& device : gpus.devices()) disturb(device.cublas(), device.cusparse());
  const auto users = settingsOf(gpus.device(0).cublas(), gpus.device(0).cusparse());
  for (const Feature& feature : features()) {
    CAPTURE(feature.name);
    CHECK(feature.isRight());
    for (Device& device : gpus.devices()) CHECK(settingsOf(device.cublas(), device.cusparse()) == users);
  }
  gpus.shutdown();
}

TEST_CASE("a math mode that a body sets on its device persists", "[any]") {
  Device& device = lastDevice();
  device.cublas();
  GpuContext::instance().run(Split{{device.id(), {0, 1}}},
                             [](Device& own, Range) { own.setMathMode(MathMode::tf32); });
  CHECK(std::get<cublasMath_t>(settingsOf(device.cublas(), device.cusparse())) == CUBLAS_TF32_TENSOR_OP_MATH);
  device.setMathMode(MathMode::full);
}

TEST_CASE("each lease has its own stream and handles, which are reused after it is returned", "[any]") {
  Device& device = lastDevice();
  Lease first = device.lease();
  Lease second = device.lease();
  CHECK(std::set{device.stream(), first.stream(), second.stream()}.size() == 3);
  CHECK(std::set{device.cublas(), first.cublas(), second.cublas()}.size() == 3);
  cudaStream_t returned = first.stream();
  first = std::move(second);
  CHECK(device.lease().stream() == returned);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  CHECK_REJECTED("moved from", second.stream());
}

TEST_CASE("1000 short-lived threads leave only as many handles as were in use at once", "[any]") {
  Device& device = lastDevice();
  device.release();
  std::mutex mutex;
  std::set<cublasHandle_t> seen;
  for (int round = 0; round < 250; ++round) {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Lease lease = device.lease();
        cublasHandle_t handle = lease.cublas();
        const std::lock_guard lock(mutex);
        seen.insert(handle);
      });
    }
  }
  CHECK(seen.size() <= 4);
  if (simulated() && !device.isSlice()) CHECK(liveCount("cublas", device.ordinal()) == std::ssize(seen));
}

TEST_CASE("a lease outlives a release", "[any]") {
  Device& device = lastDevice();
  Lease lease = device.lease();
  device.release();
  CHECK(throughIdentity(device, lease.cublas(), lease.stream()) == nearOne);
}

TEST_CASE("shutdown frees all that gpuctx created, keeps the user's memory, and leaves the context usable",
          "[any]") {
  GpuContext& gpus = allGpus();
  gpus.device(0).makeCurrent();
  const Array mine(std::vector{7});
  gpus.warmUp();
  gpus.parallelFor(100, [](Device& device, Range) { device.lease().cusparse(); });
  gpus.device(0).openPeer(lastDevice());
  gpus.shutdown();
  for (Device& device : gpus.devices()) {
    CHECK_FALSE(device.isStarted());
    for (const char* kind : {"stream", "event", "cublas", "cusparse", "peer"}) {
      if (simulated()) CHECK(liveCount(kind, device.ordinal()) == 0);
    }
  }
  gpus.device(0).makeCurrent();
  CHECK(mine.read() == std::vector{7});
  CHECK(gpus.sum(gpus.split(100), [](Device&, Range range) { return range.size(); }) == 100);
}

TEST_CASE("memory() reports on its own device, not on the current one", "[any]") {
  needGpus(2);
  GpuContext& gpus = allGpus();
  Device& other = lastDevice();
  const std::size_t before = other.memory().freeBytes;
  other.makeCurrent();
  const Array<char> held(std::size_t{1} << 30);
  gpus.device(0).makeCurrent();
  CHECK(other.memory().freeBytes + held.bytes() <= before);
}

TEST_CASE("every status after which CUDA needs a new process is fatal", "[any]") {
  for (const int status : {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
    CAPTURE(status);
    CHECK(errorOf([&] { check(static_cast<cudaError_t>(status)); }).fatal());
  }
}

TEST_CASE("check names the status of any library, the place and the GPU", "[any]") {
  enum Foreign { fine, broken };
  Device& device = lastDevice();
  const auto guard = device.activate();
  CHECK_NOTHROW(check(fine));
  CHECK_FAILS(other, "Foreign 1", check(broken));
  CHECK_FAILS(outOfMemory, "CUBLAS_STATUS_ALLOC_FAILED", check(CUBLAS_STATUS_ALLOC_FAILED));
  CHECK_REJECTED("sorting failed: CUSPARSE_STATUS_INVALID_VALUE",
                 check(CUSPARSE_STATUS_INVALID_VALUE, "sorting"));
  CHECK_FAILS(outOfMemory, "cudaErrorMemoryAllocation", check(CUDA_ERROR_OUT_OF_MEMORY));
  void* memory = nullptr;
  const Error error = errorOf([&] { check(cudaMalloc(&memory, std::size_t{1} << 50)); });
  CHECK_THAT(error.what(), ContainsSubstring("handles.cpp:"));
  CHECK(error.status() == cudaErrorMemoryAllocation);
  CHECK(error.gpu() == device.id());
  CHECK_FALSE(error.fatal());
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("an error's library and kind distinguish statuses that have the same number", "[any]") {
  using Kind = Error::Kind;
  using Library = Error::Library;
  const auto factsOf = [](auto status) {
    const Error error = errorOf([&] { check(status); });
    return std::tuple(error.status(), error.library(), error.kind());
  };
  enum Foreign { fine, broken = 3 };
  CHECK(factsOf(cudaErrorInitializationError) == std::tuple(3, Library::cuda, Kind::other));
  CHECK(factsOf(CUDA_ERROR_NOT_INITIALIZED) == std::tuple(3, Library::cuda, Kind::other));
  CHECK(factsOf(CUBLAS_STATUS_ALLOC_FAILED) == std::tuple(3, Library::cublas, Kind::outOfMemory));
  CHECK(factsOf(CUSPARSE_STATUS_INVALID_VALUE) == std::tuple(3, Library::cusparse, Kind::badArgument));
  CHECK(factsOf(broken) == std::tuple(3, Library::other, Kind::other));
  CHECK(factsOf(CUSPARSE_STATUS_ALLOC_FAILED) == std::tuple(2, Library::cusparse, Kind::outOfMemory));
  CHECK(factsOf(CUBLAS_STATUS_INVALID_VALUE) == std::tuple(7, Library::cublas, Kind::badArgument));
  CHECK(factsOf(cudaErrorNoDevice) == std::tuple(100, Library::cuda, Kind::noDevice));
  CHECK(errorOf([] { GpuContext::instance().setActiveGPUs(0); }).library() == Library::gpuctx);
}
