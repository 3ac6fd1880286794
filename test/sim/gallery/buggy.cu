// Programs that the simulator must report, and programs that it must refuse. Most of the first would pass on
// a GPU.

#undef NDEBUG
#include <cublas_v2.h>
#include <cassert>
#include <thread>

#include "gallery.hpp"

namespace gallery {
namespace {

__global__ void smooth(int* to, const int* from) {
  to[threadNumber()] = from[threadNumber() - 1] + from[threadNumber()];
}
__global__ void count(int* counter) { atomicAdd(counter, 1); }
__global__ void checkPositive(const int* values) { assert(values[threadNumber()] > 0); }

__global__ void overrunShared(int* values) {
  extern __shared__ int staged[];  // NOLINT(modernize-avoid-c-arrays)
  staged[threadIdx.x] = values[threadIdx.x];
}

enum class Mistake { noFence, narrowFence, flagFirst, firstBlockOnly, noAcquire };

__global__ void produce(int* values, volatile int* flag, Mistake mistake) {
  if (mistake != Mistake::flagFirst) values[threadNumber()] = 1;
  __syncthreads();
  if (threadNumber() == 0) {
    if (mistake == Mistake::narrowFence) __threadfence();
    if (mistake != Mistake::narrowFence && mistake != Mistake::noFence) __threadfence_system();
    *flag = 1;
  }
  __syncthreads();
  if (mistake == Mistake::flagFirst) values[threadNumber()] = 1;
}

__global__ void consume(int* to, const int* values, const volatile int* flag, Mistake mistake) {
  while (*flag == 0) {
  }
  if (mistake != Mistake::noAcquire) __threadfence_system();
  to[threadNumber()] = values[threadNumber()];
}

template <Mistake mistake>
void passByFlag() {
  enablePeers();
  int* values = deviceInts();
  int* flag = deviceInts(1);
  const int blocks = mistake == Mistake::firstBlockOnly ? 2 : 1;
  produce<<<blocks, n / blocks>>>(values, flag, mistake);
  cudaSetDevice(1);
  consume<<<1, n>>>(deviceInts(), values, flag, mistake);
  synchronizeAll();
}

__global__ void signalFromOneBlock(int* values, volatile int* flag) {
  values[threadNumber()] = 1;
  __threadfence_system();
  __syncthreads();
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *flag = 1;
}

void assumeThatBlocksRunInOrder() {
  enablePeers();
  int* values = deviceInts();
  int* flag = deviceInts(1);
  signalFromOneBlock<<<4, n / 4>>>(values, flag);
  cudaSetDevice(1);
  consume<<<1, n>>>(deviceInts(), values, flag, Mistake::firstBlockOnly);
  synchronizeAll();
}

__global__ void pollForTheBlock(const volatile int* flag) {
  __shared__ int shared;
  for (int seen = 0; seen == 0;) {
    if (threadIdx.x == 0) shared = *flag;
    __syncthreads();
    seen = shared;
    __syncthreads();
  }
}

__global__ void pollManyFlags(volatile int* flags) {
  for (int sum = 0; sum < n;) {
    sum = 0;
    for (int i = 0; i < n; ++i) sum += flags[i];
  }
}

__global__ void countPolls(volatile int* flag) {
  int polls = 0;
  while (*flag == 0) ++polls;
  flag[1] = polls;
}

template <auto kernel, int threads>
void waitForNobody() {
  kernel<<<1, threads>>>(deviceInts());
  expect(cudaDeviceSynchronize() == cudaErrorLaunchTimeout);
}

__global__ void waitForAllBlocks(int* arrived) {
  if (threadIdx.x > 0) return;
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < static_cast<int>(gridDim.x)) {
  }
}

__global__ void shuffleInHalfAWarp(int* values) {
  if (threadIdx.x < 16) values[threadIdx.x] = __shfl_down_sync(0xffffffff, values[threadIdx.x], 1);
  __syncthreads();
  values[threadIdx.x] += 1;
}

__global__ void sampleTexture(float* out, cudaTextureObject_t texture) { *out = tex2D<float>(texture, 0, 0); }

__global__ void useTensorCores(int* values) {
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%2}, {%0, %1};"
      : "+r"(values[0]), "+r"(values[1])
      : "r"(values[2]));
}

void launchTooManyThreads() {
  int* values = deviceInts(n - 6);
  for (int step = 0; step < 3; ++step) fill<<<2, n / 2>>>(values, step);
  expect(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

void forgetTheHalo() { smooth<<<1, n>>>(deviceInts(), deviceInts(1 << 20)); }

void passNull() { fill<<<1, 1>>>(nullptr, 1); }

void useAfterFree() {
  int* values = deviceInts();
  cudaFree(values);
  fill<<<1, n>>>(values, 1);
}

void useAfterStreamOrderedFree() {
  int* values = nullptr;
  cudaMallocAsync(&values, n * sizeof(int), nullptr);
  cudaFreeAsync(values, nullptr);
  fill<<<1, n>>>(values, 1);
}

void freeUnderAnotherGpu() {
  enablePeers();
  int* values = deviceInts();
  cudaSetDevice(1);
  addTo<<<1, n>>>(deviceInts(), values);
  cudaFree(values);
}

void freeInAnotherStream() {
  int* values = deviceInts();
  fill<<<1, n, 0, newStream()>>>(values, 1);
  cudaFreeAsync(values, newStream());
  cudaDeviceSynchronize();
}

void passVector() {
  std::vector<int> values(n);
  fill<<<1, n>>>(values.data(), 1);
  cudaDeviceSynchronize();
}

void forgetSetDevice() {
  int* values = deviceInts();
  cudaSetDevice(1);
  fill<<<1, n>>>(values, 1);
}

void enablePeersTheWrongWay() {
  int* values = deviceInts();
  cudaDeviceEnablePeerAccess(1, 0);
  cudaSetDevice(1);
  addTo<<<1, n>>>(deviceInts(), values);
}

void forgetPoolAccess() {
  enablePeers();
  int* values = nullptr;
  cudaMallocAsync(&values, n * sizeof(int), nullptr);
  cudaDeviceSynchronize();
  cudaSetDevice(1);
  fill<<<1, n>>>(values, 1);
}

void launchIntoAnotherGpusStream() {
  cudaStream_t stream = newStream();
  cudaSetDevice(1);
  fill<<<1, n, 0, stream>>>(deviceInts(), 1);
  expect(cudaGetLastError() == cudaErrorInvalidResourceHandle);
}

void misalign() { fill<<<1, 1>>>(reinterpret_cast<int*>(reinterpret_cast<char*>(deviceInts()) + 2), 1); }

void giveElementsAsSharedBytes() { overrunShared<<<1, n, n>>>(deviceInts()); }

void failAssertion() {
  checkPositive<<<1, n>>>(deviceInts());
  expect(cudaDeviceSynchronize() == cudaErrorAssert);
}

void readPeerWithoutEvent() {
  enablePeers();
  int* values = deviceInts();
  cudaSetDevice(1);
  int* sums = deviceInts();
  for (int step = 0; step < 5; ++step) {
    cudaSetDevice(0);
    fill<<<1, n>>>(values, step);
    cudaSetDevice(1);
    addTo<<<1, n>>>(sums, values);
    synchronizeAll();
  }
}

void recordEventTooEarly() {
  int* values = deviceInts();
  cudaStream_t first = newStream();
  cudaStream_t second = newStream();
  cudaEvent_t event = record(first);
  fill<<<1, n, 0, first>>>(values, 1);
  cudaStreamWaitEvent(second, event);
  addTo<<<1, n, 0, second>>>(deviceInts(), values);
}

void overwriteWhatAPeerStillCopies() {
  int* values = deviceInts();
  fill<<<1, n>>>(values, 1);
  cudaEvent_t filled = record();
  fill<<<1, n>>>(values, 2);
  cudaSetDevice(1);
  int* halo = deviceInts();
  cudaStreamWaitEvent(nullptr, filled);
  cudaMemcpyPeerAsync(halo, 1, values, 0, sizeof(int) * n);
  synchronizeAll();
}

void copyWithoutWaiting() {
  int* values = deviceInts();
  fill<<<1, n, 0, newStream()>>>(values, 1);
  expect(valueAt(values) == 0);
}

void sleepInsteadOfWaiting() {
  int* values = deviceInts();
  fill<<<1, n, 0, newStream()>>>(values, 1);
  std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  valueAt(values);
}

void overlapByOne() {
  enablePeers();
  int* values = pinnedInts();
  fill<<<1, n / 2 + 1>>>(values, 1);
  cudaSetDevice(1);
  fill<<<1, n / 2>>>(values + n / 2, 2);
}

void leaveCublasInTheDefaultStream() {
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  int* values = deviceInts();
  fill<<<1, n, 0, newStream()>>>(values, 0);
  float norm = 0;
  cublasSnrm2(handle, n, reinterpret_cast<float*>(values), 1, &norm);
}

void countWithDeviceScope() {
  int* counter = pinnedInts();
  for (const int gpu : {0, 1}) {
    cudaSetDevice(gpu);
    count<<<1, n>>>(counter);
  }
}

void raceInAGraph() {
  int* values = deviceInts();
  cudaStream_t first = newStream();
  cudaStream_t second = newStream();
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  cudaStreamWaitEvent(second, record(first));
  fill<<<1, n, 0, first>>>(values, 1);
  count<<<1, 1, 0, second>>>(values);
  cudaStreamWaitEvent(first, record(second));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamEndCapture(first, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, first);
}

void waitForEachOther() {
  int* flags = pinnedInts();
  for (const int gpu : {0, 1}) {
    cudaSetDevice(gpu);
    waitForFlag<<<1, 1>>>(flags + gpu);
    setFlag<<<1, 1>>>(flags + 1 - gpu);
  }
  expect(cudaDeviceSynchronize() == cudaErrorLaunchTimeout);
}

void queryAKernelThatNeverEnds() {
  waitForFlag<<<1, 1>>>(deviceInts());
  while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
  }
}

void launchMoreBlocksThanFit() {
  cudaSetDevice(2);
  waitForAllBlocks<<<41, 1024>>>(deviceInts());
  cudaDeviceSynchronize();
}

void leaveLanesOutOfAShuffle() { shuffleInHalfAWarp<<<1, 32>>>(deviceInts()); }

}  // namespace

std::vector<Program> buggyPrograms() {
  constexpr int reported = 70;
  constexpr const char* flagRace =
      "kernel gallery::consume on GPU 1: race: it reads GPU 0's .*produce|produce on GPU 0: race: .*consume";
  return {
      {"past-the-end", launchTooManyThreads, reported,
       "^[^\n]*fill on GPU 0: thread \\(122, 0, 0\\) of block \\(1, 0, 0\\) .*writes 4 bytes of GPU 0's "
       "memory at "
       "[^\n]*\\(byte 1000 of 1000\\), which is outside the allocation\n[^\n]*occurred 6 times\n$"},
      {"before-the-start", forgetTheHalo, reported, "smooth on GPU 0: .*reads 4 bytes .*byte -4 of 4194304"},
      {"null-pointer", passNull, reported, "fill .*outside any allocation"},
      {"after-free", useAfterFree, reported, "fill .*after it was freed"},
      {"after-async-free", useAfterStreamOrderedFree, reported, "fill .*after it was freed"},
      {"freed-under-a-peer", freeUnderAnotherGpu, reported, "addTo on GPU 1: .*after it was freed"},
      {"freed-in-another-stream", freeInAnotherStream, reported, "fill on GPU 0: race: .*cudaFreeAsync"},
      {"pageable-memory", passVector, reported, "fill .*pageable host memory"},
      {"wrong-device", forgetSetDevice, reported, "fill on GPU 1: .*GPU 0's memory .*without peer access"},
      {"one-way-peer-access", enablePeersTheWrongWay, reported, "addTo on GPU 1: .*without peer access"},
      {"no-pool-access", forgetPoolAccess, reported, "fill on GPU 1: .*without access to its pool"},
      {"wrong-stream", launchIntoAnotherGpusStream, reported, "fill is launched on the wrong device"},
      {"misaligned", misalign, reported, "fill .*misaligned"},
      {"shared-overrun", giveElementsAsSharedBytes, reported,
       "overrunShared .*outside its 256 bytes of shared memory"},
      {"assertion", failAssertion, reported, "checkPositive .*fails the assertion .*> 0.*256 times"},
      {"no-event", readPeerWithoutEvent, reported,
       "^[^\n]*fill on GPU 0: race: it writes[^\n]*read by kernel gallery::addTo on GPU "
       "1[^\n]*\n[^\n]*occurred 5 times\n$"},
      {"early-event", recordEventTooEarly, reported, "race: .*(fill|addTo)"},
      {"overwritten-halo", overwriteWhatAPeerStillCopies, reported,
       "fill on GPU 0: race: .*cudaMemcpyPeerAsync"},
      {"copy-without-wait", copyWithoutWaiting, reported, "fill on GPU 0: race: .*read by cudaMemcpy"},
      {"sleep-as-wait", sleepInsteadOfWaiting, reported, "race: .*(fill|cudaMemcpy)"},
      {"overlapping-shares", overlapByOne, reported, "race: it writes pinned memory .*byte 512 of 1024"},
      {"cublas-in-another-stream", leaveCublasInTheDefaultStream, reported,
       "fill on GPU 0: race: .*cublasSnrm2"},
      {"atomics-of-device-scope", countWithDeviceScope, reported, "count .*race: .*atomicAdd_system"},
      {"race-in-a-graph", raceInAGraph, reported, "race: .*(fill|count)"},
      {"flag-without-fence", passByFlag<Mistake::noFence>, reported, flagRace},
      {"flag-with-device-fence", passByFlag<Mistake::narrowFence>, reported, flagRace},
      {"flag-before-data", passByFlag<Mistake::flagFirst>, reported, flagRace},
      {"flag-of-one-block", passByFlag<Mistake::firstBlockOnly>, reported, flagRace},
      {"flag-of-the-highest-block", assumeThatBlocksRunInOrder, reported, "race: .*signalFromOneBlock"},
      {"flag-without-acquire", passByFlag<Mistake::noAcquire>, reported, flagRace},
      {"circular-wait", waitForEachOther, reported, "waitForFlag on GPU .: deadlock: .*pinned memory"},
      {"endless-query", queryAKernelThatNeverEnds, reported, "waitForFlag on GPU 0: deadlock"},
      {"one-thread-polls", waitForNobody<pollForTheBlock, 64>, reported, "pollForTheBlock .*deadlock"},
      {"many-flags", waitForNobody<pollManyFlags, 1>, reported, "pollManyFlags .*deadlock"},
      {"counted-polls", waitForNobody<countPolls, 1>, reported,
       "countPolls .*deadlock: .*GPUCTX_SIM_DEADLOCK_SECONDS"},
      {"grid-too-large-to-wait", launchMoreBlocksThanFit, reported,
       "deadlock: .*only 40 of its 41 blocks fit"},
      {"lanes-missing-from-shuffle", leaveLanesOutOfAShuffle, reported, "shuffleInHalfAWarp .*deadlock"},
  };
}

void launchMachineCode();

std::vector<Program> unsupportedPrograms() {
  constexpr int refused = 69;
  return {
      {"texture", [] { sampleTexture<<<1, 1>>>(nullptr, 0); }, refused,
       "sampleTexture: the instruction 'tex.2d.* on a GPU"},
      {"tensor-cores", [] { useTensorCores<<<1, 32>>>(deviceInts()); }, refused,
       "useTensorCores: the instruction 'mma.* on a GPU"},
      {"no-ptx", launchMachineCode, refused, "onlyMachineCode has no PTX.*nvcc -arch"},
  };
}

}  // namespace gallery
