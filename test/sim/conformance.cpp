// What CUDA does, checked alike on a GPU and on the simulator. Nothing here uses the context.

#include <atomic>
#include <thread>

#include "support/cuda.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

void start() {
  needGpus(1);
  check(cudaSetDevice(0));
  cudaGetLastError();
}

std::shared_ptr<CUevent_st> makeEvent(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return {event, cudaEventDestroy};
}

}  // namespace

TEST_CASE("queries create no context, and cudaSetDevice does", "[conformance]") {
  if (passesAlone({})) return;
  const int count = needGpus(1);
  cudaDeviceProp properties{};
  cudaPointerAttributes pointer{};
  int value = -1;
  check(cudaGetDeviceProperties(&properties, 0));
  check(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  CHECK(value == properties.multiProcessorCount);
  check(cudaGetDevice(&value));
  CHECK(value == 0);
  check(cudaPointerGetAttributes(&pointer, &value));
  CHECK(pointer.type == cudaMemoryTypeUnregistered);
  CHECK(cudaSetDevice(count) == cudaErrorInvalidDevice);
  CHECK_FALSE(hasContext(0));
  CHECK(currentContext() == nullptr);
  check(cudaSetDevice(0));
  CHECK(hasContext(0));
  CUcontext elsewhere = currentContext();
  CHECK(elsewhere != nullptr);
  std::thread([&] { elsewhere = currentContext(); }).join();
  CHECK(elsewhere == nullptr);
}

TEST_CASE("a GPU named twice in CUDA_VISIBLE_DEVICES is an invalid device", "[conformance]") {
  if (!std::getenv("GPUCTX_TEST_CHILD")) needGpus(1);
  if (passesAlone({}, {"CUDA_VISIBLE_DEVICES=0,0"})) return;
  int count = 0;
  CHECK(cudaGetDeviceCount(&count) == cudaErrorInvalidDevice);
}

TEST_CASE("a reset keeps the context's pointer and changes its id", "[conformance]") {
  if (passesAlone({})) return;
  start();
  const auto getId = driverFunction<PFN_cuCtxGetId_v12000>("cuCtxGetId", 12000);
  CUcontext context = currentContext();
  unsigned long long before = 0;
  unsigned long long after = 0;
  check(getId(context, &before));
  check(cudaDeviceReset());
  CHECK(getId(context, &after) == CUDA_ERROR_CONTEXT_IS_DESTROYED);
  check(cudaFree(nullptr));
  CHECK(currentContext() == context);
  check(getId(context, &after));
  CHECK(after != before);
}

TEST_CASE("the last error stays until it is read, on its own thread", "[conformance]") {
  start();
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
  check(cudaDeviceSynchronize());
  cudaError_t elsewhere = cudaErrorUnknown;
  std::thread([&] { elsewhere = cudaPeekAtLastError(); }).join();
  CHECK(elsewhere == cudaSuccess);
  CHECK(cudaPeekAtLastError() == cudaErrorMemoryAllocation);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("the legacy stream is ordered with blocking streams, and a wait for it waits for them",
          "[conformance]") {
  start();
  const auto blocking = makeStream(cudaStreamDefault);
  std::string order;
  for (const char step : {'a', 'b', 'c', 'd'}) {
    cudaStream_t stream = step % 2 == 0 ? blocking.get() : cudaStreamLegacy;
    delay(stream);
    queue(stream, [&order, step] { order += step; });
  }
  check(cudaStreamSynchronize(cudaStreamLegacy));
  CHECK(order == "abcd");
}

TEST_CASE("a non-blocking stream is not waited for, and is not ready until its work is done",
          "[conformance]") {
  start();
  const auto stream = makeStream();
  const auto event = makeEvent();
  std::atomic<bool> open = false;
  queue(stream.get(), [&] { open.wait(false); });
  check(cudaEventRecord(event.get(), stream.get()));
  check(cudaStreamSynchronize(nullptr));
  CHECK(cudaStreamQuery(stream.get()) == cudaErrorNotReady);
  CHECK(cudaEventQuery(event.get()) == cudaErrorNotReady);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  open = true;
  open.notify_all();
  while (cudaEventQuery(event.get()) == cudaErrorNotReady) std::this_thread::yield();
  CHECK(cudaStreamSynchronize(stream.get()) == cudaSuccess);
}

TEST_CASE("an event orders two streams as it stood at the wait, and gives a time", "[conformance]") {
  start();
  const auto first = makeStream();
  const auto second = makeStream();
  const auto begin = makeEvent();
  const auto end = makeEvent();
  const auto untimed = makeEvent(cudaEventDisableTiming);
  const Array data(std::vector(256, 0));
  float milliseconds = 0;
  CHECK(cudaEventElapsedTime(&milliseconds, begin.get(), end.get()) == cudaErrorInvalidResourceHandle);
  check(cudaEventRecord(begin.get(), first.get()));
  delay(first.get());
  check(cudaMemsetAsync(data.data(), 1, data.bytes(), first.get()));
  check(cudaEventRecord(end.get(), first.get()));
  check(cudaEventRecord(untimed.get(), first.get()));
  check(cudaStreamWaitEvent(second.get(), untimed.get()));
  check(cudaEventRecord(untimed.get(), second.get()));
  CHECK(data.read(second.get()).back() == 0x01010101);
  check(cudaEventElapsedTime(&milliseconds, begin.get(), end.get()));
  CHECK(milliseconds > 0);
  CHECK(cudaEventElapsedTime(&milliseconds, begin.get(), untimed.get()) == cudaErrorInvalidResourceHandle);
}

TEST_CASE("pageable memory is read before an upload returns, and pinned memory in stream order",
          "[conformance]") {
  start();
  const auto stream = makeStream();
  const Array<int> data(2);
  int pageable = 1;
  int* pinned = nullptr;
  check(cudaMallocHost(reinterpret_cast<void**>(&pinned), sizeof(int)));
  *pinned = 1;
  check(cudaMemcpyAsync(data.data(), &pageable, sizeof(int), cudaMemcpyHostToDevice, stream.get()));
  pageable = 2;
  delay(stream.get());
  queue(stream.get(), [=] { *pinned = 2; });
  check(cudaMemcpyAsync(data.data() + 1, pinned, sizeof(int), cudaMemcpyDefault, stream.get()));
  CHECK(data.read(stream.get()) == std::vector{1, 2});

  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pinned));
  CHECK(attributes.type == cudaMemoryTypeHost);
  check(cudaPointerGetAttributes(&attributes, data.data() + 1));
  CHECK(attributes.type == cudaMemoryTypeDevice);
  CHECK(attributes.device == 0);
  check(cudaFreeHost(pinned));
}

TEST_CASE("a strided copy moves only its rows", "[conformance]") {
  start();
  const Array data(std::vector(6, 0));
  const std::vector source{1, 2, 3, 4};
  check(cudaMemcpy2D(data.data(), 12, source.data(), 8, 8, 2, cudaMemcpyHostToDevice));
  CHECK(data.read() == std::vector{1, 2, 0, 3, 4, 0});
  CHECK(cudaMemcpy2D(data.data(), 4, source.data(), 8, 8, 2, cudaMemcpyHostToDevice) ==
        cudaErrorInvalidPitchValue);
}

TEST_CASE("memory is aligned, counted, and can be allocated in stream order", "[conformance]") {
  start();
  std::size_t before = 0;
  std::size_t after = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&before, &total));
  const Array<char> held(std::size_t{256} << 20);
  check(cudaMemGetInfo(&after, &total));
  CHECK(before - after >= held.bytes());
  CHECK(reinterpret_cast<std::uintptr_t>(held.data()) % 256 == 0);

  const auto stream = makeStream();
  void* memory = nullptr;
  int value = 0;
  check(cudaMallocAsync(&memory, sizeof value, stream.get()));
  check(cudaMemsetAsync(memory, 2, sizeof value, stream.get()));
  check(cudaMemcpyAsync(&value, memory, sizeof value, cudaMemcpyDeviceToHost, stream.get()));
  check(cudaFreeAsync(memory, stream.get()));
  check(cudaStreamSynchronize(stream.get()));
  CHECK(value == 0x02020202);
}

TEST_CASE("captured work runs only at a launch, and allocating invalidates a capture", "[conformance]") {
  start();
  const auto stream = makeStream();
  const Array data(std::vector{0});
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  check(cudaMemsetAsync(data.data(), 1, data.bytes(), stream.get()));
  check(cudaStreamEndCapture(stream.get(), &graph));
  CHECK(data.read(stream.get())[0] == 0);
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphLaunch(executable, stream.get()));
  CHECK(data.read(stream.get())[0] == 0x01010101);
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));

  void* memory = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK(cudaMalloc(&memory, 8) == cudaErrorStreamCaptureUnsupported);
  CHECK(cudaStreamEndCapture(stream.get(), &graph) == cudaErrorStreamCaptureInvalidated);
}

TEST_CASE("peer access is one-way, and enabling it twice is an error", "[conformance]") {
  if (passesAlone({})) return;
  start();
  int can = -1;
  check(cudaDeviceCanAccessPeer(&can, 0, 0));
  CHECK(can == 0);
  needGpus(2);
  check(cudaDeviceCanAccessPeer(&can, 0, 1));
  if (can == 0) SKIP("GPUs 0 and 1 have no link");
  check(cudaDeviceEnablePeerAccess(1, 0));
  CHECK(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
  check(cudaSetDevice(1));
  CHECK(cudaDeviceDisablePeerAccess(0) == cudaErrorPeerAccessNotEnabled);
  check(cudaSetDevice(0));
  check(cudaDeviceDisablePeerAccess(1));
}

TEST_CASE("a pointer tells its pool, and whether cudaMalloc made it", "[conformance]") {
  needGpus(1);
  const auto ask = driverFunction<PFN_cuPointerGetAttributes_v7000>("cuPointerGetAttributes", 7000);
  const auto originOf = [&](const void* pointer) {
    std::pair<CUmemoryPool, unsigned> origin;
    std::array asked{CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    std::array<void*, 2> answers{static_cast<void*>(&origin.first), &origin.second};
    check(ask(2, asked.data(), answers.data(), reinterpret_cast<CUdeviceptr>(pointer)));
    return origin;
  };
  check(cudaSetDevice(0));
  for (const std::size_t size : {8, 1 << 24})
    CHECK(originOf(Array<char>(size).data() + 1) == std::pair<CUmemoryPool, unsigned>(nullptr, 1));
  cudaMemPool_t pool = nullptr;
  char* pooled = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMallocAsync(reinterpret_cast<void**>(&pooled), 8, nullptr));
  CHECK(originOf(pooled + 1).first == pool);
  check(cudaFreeAsync(pooled, nullptr));
}

TEST_CASE("a per-thread stream is a blocking stream of each thread's own", "[conformance]") {
  start();
  const auto blocking = makeStream(cudaStreamDefault);
  const Array data(std::vector{0});
  std::atomic<bool> open = false;
  std::string order;
  queue(cudaStreamPerThread, [&] { open.wait(false), order += 'a'; });
  check(cudaMemsetAsync(data.data(), 1, data.bytes(), blocking.get()));
  check(cudaStreamSynchronize(blocking.get()));
  std::thread([&] { order += data.read(cudaStreamPerThread)[0] == 0x01010101 ? "" : "?"; }).join();
  queue(cudaStreamLegacy, [&] { order += 'b'; });
  queue(cudaStreamPerThread, [&] { order += 'c'; });
  open = true;
  open.notify_all();
  check(cudaStreamSynchronize(cudaStreamPerThread));
  CHECK(order == "abc");
}

TEST_CASE("a null stream is the one that the build has chosen", "[conformance]") {
  start();
  const auto blocking = makeStream(cudaStreamDefault);
  std::atomic<bool> open = false;
  queue(blocking.get(), [&] { open.wait(false); });
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  CHECK(cudaStreamQuery(nullptr) == cudaSuccess);
#else
  CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
#endif
  open = true;
  open.notify_all();
  check(cudaDeviceSynchronize());
}

TEST_CASE("an event on the legacy stream is a barrier for blocking streams, and a query of it is none",
          "[conformance]") {
  start();
  const auto first = makeStream(cudaStreamDefault);
  const auto second = makeStream(cudaStreamDefault);
  const auto event = makeEvent();
  const Array data(std::vector{0});
  std::atomic<bool> open = false;
  queue(first.get(), [&] { open.wait(false); });
  CHECK(cudaStreamQuery(cudaStreamLegacy) == cudaErrorNotReady);
  CHECK(data.read(second.get())[0] == 0);
  check(cudaMemsetAsync(data.data(), 1, data.bytes(), first.get()));
  delay(first.get());
  check(cudaEventRecord(event.get(), cudaStreamLegacy));
  open = true;
  open.notify_all();
  CHECK(data.read(second.get())[0] == 0x01010101);
}

TEST_CASE("a wait for an idle blocking stream leaves out the legacy stream, but one for its event does not",
          "[conformance]") {
  start();
  const auto blocking = makeStream(cudaStreamDefault);
  const auto event = makeEvent(cudaEventDisableTiming);
  std::atomic<bool> open = false;
  std::atomic<bool> done = false;
  queue(cudaStreamLegacy, [&] { open.wait(false); });
  delay(cudaStreamLegacy);
  queue(cudaStreamLegacy, [&] { done = true; });
  check(cudaEventRecord(event.get(), blocking.get()));
  check(cudaStreamSynchronize(blocking.get()));
  open = true;
  open.notify_all();
  check(cudaEventSynchronize(event.get()));
  CHECK(done);
  check(cudaDeviceSynchronize());
}

TEST_CASE(
    "the legacy stream tells that a blocking stream is captured, and the query does not invalidate the "
    "capture",
    "[conformance]") {
  start();
  const auto blocking = makeStream(cudaStreamDefault);
  capture(blocking.get(), [] {
    cudaStreamCaptureStatus status{};
    CHECK(cudaStreamIsCapturing(cudaStreamLegacy, &status) == cudaErrorStreamCaptureImplicit);
  });
}

TEST_CASE("a pool grows in steps of 32 MiB, keeps a step that is partly in use, and outlives a reset",
          "[conformance][greedy]") {
  if (passesAlone({})) return;
  start();
  constexpr std::size_t mebi = std::size_t{1} << 20;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties));
  const auto reservedMebibytes = [&] {
    check(cudaDeviceSynchronize());
    check(cudaMemPoolTrimTo(pool, 0));
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &bytes));
    return bytes / mebi;
  };
  std::vector<void*> blocks;
  std::vector<std::size_t> reserved;
  for (const std::size_t size : {33, 1, 30, 33}) {
    check(cudaMallocFromPoolAsync(&blocks.emplace_back(), size * mebi, pool, nullptr));
    reserved.push_back(reservedMebibytes());
  }
  check(cudaDeviceReset());
  for (void* block : blocks) {
    check(cudaFreeAsync(block, nullptr));
    reserved.push_back(reservedMebibytes());
  }
  CHECK(reserved == std::vector<std::size_t>{64, 64, 64, 128, 96, 96, 64, 0});

  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  const Array<char> taken(free / (2 * mebi) * (2 * mebi) - 20 * mebi);
  CHECK(cudaMallocFromPoolAsync(blocks.data(), 1, pool, nullptr) == cudaErrorMemoryAllocation);
  CHECK_NOTHROW(Array<char>(16 * mebi));
}
