// Unusual programs that are right. The simulator must run them, and report nothing.

#include <array>
#include <atomic>
#include <cuda/atomic>
#include <thread>

#include "gallery.hpp"

namespace gallery {
namespace {

using Flag = cuda::atomic_ref<int, cuda::thread_scope_system>;

__constant__ int offset = 7;

__global__ void readOffset(int* out) { *out = offset; }
__global__ void fillEveryOtherByte(char* bytes, char value) { bytes[std::size_t{2} * threadIdx.x] = value; }
__global__ void fillColumn(int* column, int pitch) { column[std::size_t{threadIdx.x} * pitch] = 1; }
__global__ void countInSystem(int* counter) { atomicAdd_system(counter, 1); }
__global__ void print(const char* word) {
  printf("%u %5.2f %s %lld %c%%\n", threadIdx.x, 0.5, word, 1LL << 40, 'x');
}

/// Waits for its turn, adds 1 to each value, and gives the turn to the next GPU.
__global__ void takeTurns(int* values, int* turn, int first, int rounds) {
  for (int mine = first; mine < 3 * rounds; mine += 3) {
    while (threadIdx.x == 0 && Flag(*turn).load(cuda::memory_order_acquire) != mine) __nanosleep(100);
    __syncthreads();
    values[threadIdx.x] += 1;
    __syncthreads();
    if (threadIdx.x == 0) Flag(*turn).store(mine + 1, cuda::memory_order_release);
  }
}

/// The block that ends last sets the flag.
__global__ void fillAndSignal(int* values, int* endedBlocks, volatile int* flag) {
  values[threadNumber()] = 3;
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x > 0 || atomicAdd(endedBlocks, 1) + 1U < gridDim.x) return;
  __threadfence_system();
  *flag = 1;
}

__global__ void waitAndCopy(int* to, const int* from, const volatile int* flag) {
  while (*flag == 0) {
  }
  __threadfence_system();
  to[threadNumber()] = from[threadNumber()];
}

/// Thread i tells GPU i that this one has arrived, and waits for GPU i.
__global__ void barrier(volatile int* flags, int gpu, int round) {
  __threadfence_system();
  flags[3 * threadIdx.x + gpu] = round;
  while (flags[3 * gpu + threadIdx.x] < round) {
  }
}

__global__ void countWhileWaiting(const volatile int* flag, volatile int* iterations) {
  while (*flag == 0) *iterations = *iterations + 1;
}

__global__ void waitWithTimeout(const volatile int* flag, int* timedOut) {
  const long long start = clock64();
  while (*flag == 0 && clock64() - start < 20'000'000) {
  }
  *timedOut = *flag == 0;
}

__global__ void giveUpAfterManyPolls(const volatile int* flag, int* polls) {
  int count = 0;
  while (*flag == 0 && count < 300'000) ++count;
  *polls = count;
}

__global__ void sumUnlessAborted(const volatile int* abort, int* out, int count) {
  int sum = 0;
  for (int i = 0; i < count && *abort == 0; ++i) sum += i % 2;
  *out = sum;
}

__global__ void findMaximum(int* best, int count) {
  for (int i = 0; i < count; ++i) atomicMax(best, i % 8);
}

void writeHalves() {
  enablePeers();
  int* values = deviceInts();
  for (const int gpu : {0, 1}) {
    cudaSetDevice(gpu);
    fill<<<1, n / 2>>>(values + std::ptrdiff_t{gpu} * n / 2, gpu + 1);
  }
  synchronizeAll();
  expect(valueAt(values + n / 2 - 1) == 1 && valueAt(values + n / 2) == 2);
}

void interleaveBytes() {
  int* values = pinnedInts();
  for (const int gpu : {0, 1}) {
    cudaSetDevice(gpu);
    fillEveryOtherByte<<<1, n>>>(reinterpret_cast<char*>(values) + gpu, static_cast<char>(gpu + 1));
  }
  synchronizeAll();
  expect(values[5] == 0x02010201);
}

void copyColumnsBesideAKernel() {
  int* values = deviceInts();
  fillColumn<<<1, 16, 0, newStream()>>>(values, 16);
  check(cudaMemset2DAsync(values + 1, 16 * sizeof(int), 0xff, 15 * sizeof(int), 16, newStream()));
  check(cudaDeviceSynchronize());
  expect(valueAt(values + 32) == 1 && valueAt(values + 33) == -1);
}

void readTogether() {
  enablePeers();
  int* values = deviceInts();
  fill<<<1, n>>>(values, 4);
  cudaEvent_t filled = record();
  std::array<int*, 3> sums{};
  for (const int gpu : {2, 1, 0}) {
    cudaSetDevice(gpu);
    sums[gpu] = deviceInts();
    check(cudaStreamWaitEvent(nullptr, filled));
    addTo<<<1, n>>>(sums[gpu], values);
  }
  synchronizeAll();
  for (const int* sum : sums) expect(valueAt(sum) == 4);
}

void orderThroughAThirdGpu() {
  enablePeers();
  int* values = deviceInts();
  fill<<<1, n>>>(values, 4);
  for (const int gpu : {1, 2}) {
    cudaEvent_t event = record();
    cudaSetDevice(gpu);
    check(cudaStreamWaitEvent(nullptr, event));
  }
  addTo<<<1, n>>>(values, values);
  expect(valueAt(values) == 8);
}

void orderByQuery() {
  int* values = deviceInts();
  cudaStream_t stream = newStream();
  fill<<<1, n, 0, stream>>>(values, 4);
  while (cudaStreamQuery(stream) == cudaErrorNotReady) {
  }
  expect(valueAt(values) == 4);
}

void freeBehindKernels() {
  int* sums = deviceInts();
  for (int step = 0; step < 600; ++step) {
    int* values = nullptr;
    check(cudaMallocAsync(&values, sizeof(int), nullptr));
    fill<<<1, 1>>>(values, 2);
    addTo<<<1, 1>>>(sums, values);
    check(cudaFreeAsync(values, nullptr));
  }
  expect(valueAt(sums) == 1200);
}

void useAPeersPool() {
  int* values = nullptr;
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
  check(cudaMemPoolSetAccess(pool, &access, 1));
  check(cudaMallocAsync(&values, n * sizeof(int), nullptr));
  cudaEvent_t allocated = record();
  cudaSetDevice(1);
  check(cudaStreamWaitEvent(nullptr, allocated));
  fill<<<1, n>>>(values, 9);
  expect(valueAt(values) == 9);
}

void useManagedAndRegisteredMemory() {
  int* managed = nullptr;
  check(cudaMallocManaged(&managed, n * sizeof(int)));
  std::vector<int> registered(n, 5);
  check(cudaHostRegister(registered.data(), n * sizeof(int), cudaHostRegisterPortable));
  for (int i = 0; i < n; ++i) managed[i] = i;
  cudaSetDevice(2);
  addTo<<<1, n>>>(registered.data(), managed);
  check(cudaDeviceSynchronize());
  expect(registered[10] == 15);
}

void giveEachGpuItsConstant() {
  int* values = pinnedInts();
  for (const int gpu : {0, 1, 2}) {
    cudaSetDevice(gpu);
    if (gpu < 2) check(cudaMemcpyToSymbol(offset, &gpu, sizeof gpu));
    readOffset<<<1, 1>>>(values + gpu);
  }
  synchronizeAll();
  cudaSetDevice(1);
  check(cudaDeviceReset());
  readOffset<<<1, 1>>>(values + 3);
  check(cudaDeviceSynchronize());
  expect(values[0] == 0 && values[1] == 1 && values[2] == 7 && values[3] == 7);
}

void countWithSystemScope() {
  enablePeers();
  int* counter = deviceInts();
  for (const int gpu : {0, 1, 2}) {
    cudaSetDevice(gpu);
    countInSystem<<<2, n>>>(counter);
  }
  synchronizeAll();
  expect(valueAt(counter) == 6 * n);
}

void passATokenAround() {
  enablePeers();
  int* values = deviceInts();
  int* turn = deviceInts();
  for (const int gpu : {0, 1, 2}) {
    cudaSetDevice(gpu);
    takeTurns<<<1, n>>>(values, turn, gpu, 100);
  }
  expect(valueAt(values + n - 1) == 300);
}

void signalFromTheLastBlock() {
  enablePeers();
  int* values = deviceInts(200 * 32);
  int* flag = deviceInts();
  fillAndSignal<<<200, 32>>>(values, deviceInts(), flag);
  cudaSetDevice(1);
  int* copy = deviceInts(200 * 32);
  waitAndCopy<<<200, 32>>>(copy, values, flag);
  check(cudaMemsetAsync(flag, 0, n * sizeof(int)));
  expect(valueAt(copy + 6000) == 3);
}

void copyBehindAWaitingKernel() {
  enablePeers();
  int* values = deviceInts();
  int* flag = deviceInts();
  cudaSetDevice(1);
  int* copy = pinnedInts();
  waitForFlag<<<1, 1>>>(flag);
  check(cudaMemcpyAsync(copy, values, n * sizeof(int), cudaMemcpyDefault));
  cudaSetDevice(0);
  check(cudaMemsetAsync(values, 1, n * sizeof(int)));
  setFlag<<<1, 1>>>(flag);
  synchronizeAll();
  expect(copy[n - 1] == 0x01010101);
}

void setAFlagByACopy() {
  int* values = deviceInts();
  int* copy = deviceInts();
  int* flag = deviceInts();
  waitAndCopy<<<1, n>>>(copy, values, flag);
  cudaStream_t stream = newStream();
  fill<<<1, n, 0, stream>>>(values, 6);
  check(cudaMemsetAsync(flag, 1, sizeof(int), stream));
  expect(valueAt(copy) == 6);
}

void stepWithAThreadForEachGpu() {
  enablePeers();
  int* flags = deviceInts();
  const std::array own{deviceInts(), deviceInts(), deviceInts()};
  const std::array sums{deviceInts(), deviceInts(), deviceInts()};
  const auto steps = [&](int gpu) {
    cudaSetDevice(gpu);
    for (int step = 1; step <= 10; ++step) {
      fill<<<1, n>>>(own[gpu], step);
      barrier<<<1, 3>>>(flags, gpu, 2 * step - 1);
      addTo<<<1, n>>>(sums[gpu], own[(gpu + 1) % 3]);
      barrier<<<1, 3>>>(flags, gpu, 2 * step);
      if (step % 3 == gpu) check(cudaDeviceSynchronize());
    }
    expect(valueAt(sums[gpu]) == 55);
  };
  const std::array threads{std::jthread(steps, 0), std::jthread(steps, 1), std::jthread(steps, 2)};
}

void waitAcrossTheBranchesOfAGraph() {
  enablePeers();
  int* flag = deviceInts();
  cudaStream_t first = newStream();
  cudaSetDevice(1);
  cudaStream_t second = newStream();
  cudaSetDevice(0);
  check(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  check(cudaStreamWaitEvent(second, record(first)));
  waitForFlag<<<1, 1, 0, first>>>(flag);
  cudaSetDevice(1);
  setFlag<<<1, 1, 0, second>>>(flag);
  check(cudaStreamWaitEvent(first, record(second)));
  cudaSetDevice(0);
  addTo<<<1, 1, 0, first>>>(flag + 1, flag);
  fill<<<1, 1, 0, first>>>(flag, 0);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(first, &graph));
  check(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 5; ++i) check(cudaGraphLaunch(executable, first));
  check(cudaStreamSynchronize(first));
  expect(valueAt(flag + 1) == 5);
}

void waitWhileWritingMemory() {
  int* values = deviceInts();
  countWhileWaiting<<<1, 1>>>(values, values + 1);
  setFlag<<<1, 1, 0, newStream()>>>(values);
  expect(valueAt(values + 1) > 0);
}

void timeOutOnlyWithoutASignal() {
  int* values = pinnedInts();
  int* large = deviceInts(4096 * n);
  waitWithTimeout<<<1, 1>>>(values, values + 1);
  check(cudaDeviceSynchronize());
  waitWithTimeout<<<1, 1>>>(values, values + 2);
  cudaStream_t stream = newStream();
  fill<<<4096, n, 0, stream>>>(large, 1);
  setFlag<<<1, 1, 0, stream>>>(values);
  check(cudaDeviceSynchronize());
  expect(values[1] == 1 && values[2] == 0);
}

void pollALimitedNumberOfTimes() {
  int* values = deviceInts();
  giveUpAfterManyPolls<<<1, 1>>>(values, values + 1);
  expect(valueAt(values + 1) == 300'000);
}

void computeForLongerThanTheDeadlockLimit() {
  setenv("GPUCTX_SIM_DEADLOCK_SECONDS", "0.05", 1);
  int* values = deviceInts();
  sumUnlessAborted<<<1, 1>>>(values, values + 1, 1'000'000);
  findMaximum<<<1, 1>>>(values + 2, 1'000'000);
  expect(valueAt(values + 1) == 500'000 && valueAt(values + 2) == 7);
}

void callCudaWhilePolling() {
  int* flag = pinnedInts();
  setFlag<<<1, 1>>>(flag);
  for (int gpu = 0; std::atomic_ref(*flag).load() == 0;) {
    check(cudaGetDevice(&gpu));
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void copyBoxes() {
  const cudaExtent whole{4, 3, 2};
  std::array<cudaPitchedPtr, 2> volumes{};
  for (const int gpu : {1, 0}) {
    cudaSetDevice(gpu);
    check(cudaMalloc3D(&volumes[gpu], whole));
  }
  check(cudaMemset3D(volumes[0], 1, whole));
  check(cudaMemset3DAsync(volumes[0], 2, {1, 2, 2}));
  cudaMemcpy3DPeerParms toPeer{};
  toPeer.srcPtr = volumes[0];
  toPeer.dstPtr = volumes[1];
  toPeer.dstDevice = 1;
  toPeer.extent = whole;
  check(cudaMemcpy3DPeer(&toPeer));
  toPeer.dstPos = {3, 1, 1};
  toPeer.extent = {1, 2, 1};
  check(cudaMemcpy3DPeerAsync(&toPeer));
  std::array<char, 8> host{};
  cudaMemcpy3DParms toHost{};
  toHost.srcPos = {0, 1, 1};
  toHost.srcPtr = volumes[1];
  toHost.dstPtr = {host.data(), 4, 4, 2};
  toHost.extent = {4, 2, 1};
  toHost.kind = cudaMemcpyDeviceToHost;
  check(cudaMemcpy3D(&toHost));
  expect(host == std::array<char, 8>{2, 1, 1, 2, 1, 1, 1, 2});
  toHost.srcPos.y = 2;
  expect(cudaMemcpy3DAsync(&toHost) == cudaErrorInvalidValue);
}

void updateAGraph() {
  int* values = nullptr;
  cudaStream_t stream = newStream();
  check(cudaMallocManaged(&values, sizeof(int)));
  check(cudaStreamAttachMemAsync(stream, values));
  const auto capture = [&](int kernels, int value) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < kernels; ++i) fill<<<1, 1, 0, stream>>>(values, value);
    check(cudaStreamEndCapture(stream, &graph));
    return graph;
  };
  cudaGraphExec_t executable = nullptr;
  cudaGraphExecUpdateResultInfo info{};
  check(cudaGraphInstantiate(&executable, capture(2, 1)));
  check(cudaGraphExecUpdate(executable, capture(2, 5), &info));
  expect(cudaGraphExecUpdate(executable, capture(3, 9), &info) == cudaErrorGraphExecUpdateFailure);
  expect(info.result == cudaGraphExecUpdateErrorTopologyChanged);
  check(cudaGraphLaunch(executable, stream));
  check(cudaStreamSynchronize(stream));
  expect(*values == 5);
}

void doubleTheHeapLimit() {
  std::size_t bytes = 0;
  check(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize));
  check(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 2 * bytes));
  check(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize));
  expect(bytes == 16 << 20);
}

void pollAPinnedFlagOnTheHost() {
  int* values = deviceInts();
  int* flag = pinnedInts();
  fillAndSignal<<<2, n / 2, 0, newStream()>>>(values, deviceInts(), flag);
  while (std::atomic_ref(*flag).load() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  expect(valueAt(values) == 3);
}

void waitForAHostFunction() {
  int* values = deviceInts();
  cudaStream_t stream = newStream();
  static std::atomic_flag done;
  fill<<<1, n, 0, stream>>>(values, 2);
  const auto notify = [](void* /*unused*/) {
    done.test_and_set();
    done.notify_one();
  };
  check(cudaLaunchHostFunc(stream, notify, nullptr));
  done.wait(false);
  expect(valueAt(values) == 2);
}

void releaseAKernelFromTheHost() {
  int* values = deviceInts();
  int* copy = deviceInts();
  int* flag = pinnedInts();
  cudaStream_t stream = newStream();
  waitAndCopy<<<1, n, 0, stream>>>(copy, values, flag);
  for (int i = 0; i < 3; ++i) expect(cudaStreamQuery(stream) == cudaErrorNotReady);
  fill<<<1, n>>>(values, 8);
  check(cudaStreamSynchronize(nullptr));
  std::atomic_ref(*flag).store(1);
  check(cudaStreamSynchronize(stream));
  expect(valueAt(copy) == 8);
}

void printFromAKernel() {
  int* word = pinnedInts();
  *word = 'o' | 'k' << 8;
  print<<<1, 2>>>(reinterpret_cast<char*>(word));
  check(cudaDeviceSynchronize());
}

}  // namespace

std::vector<Program> correctPrograms() {
  return {
      {"halves", writeHalves},
      {"interleaved-bytes", interleaveBytes},
      {"columns", copyColumnsBesideAKernel},
      {"concurrent-reads", readTogether},
      {"chain-of-events", orderThroughAThirdGpu},
      {"order-by-query", orderByQuery},
      {"stream-ordered-frees", freeBehindKernels},
      {"pool-access", useAPeersPool},
      {"managed-and-registered", useManagedAndRegisteredMemory},
      {"constants-of-each-gpu", giveEachGpuItsConstant},
      {"atomics-of-system-scope", countWithSystemScope},
      {"token-ring", passATokenAround},
      {"last-block-signals", signalFromTheLastBlock},
      {"copy-behind-a-wait", copyBehindAWaitingKernel},
      {"flag-set-by-a-copy", setAFlagByACopy},
      {"barriers-and-threads", stepWithAThreadForEachGpu},
      {"wait-within-a-graph", waitAcrossTheBranchesOfAGraph},
      {"busy-wait", waitWhileWritingMemory},
      {"timeout", timeOutOnlyWithoutASignal},
      {"limited-polling", pollALimitedNumberOfTimes},
      {"long-loops-that-poll", computeForLongerThanTheDeadlockLimit},
      {"host-polls-and-calls", callCudaWhilePolling},
      {"boxes", copyBoxes},
      {"graph-update", updateAGraph},
      {"limits", doubleTheHeapLimit},
      {"host-polls", pollAPinnedFlagOnTheHost},
      {"host-function", waitForAHostFunction},
      {"host-sets-the-flag", releaseAKernelFromTheHost},
      {"printf", printFromAKernel, 0, "^0  0.50 ok 1099511627776 x%\n1  0.50 ok 1099511627776 x%\n$"},
  };
}

}  // namespace gallery
