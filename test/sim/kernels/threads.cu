// Grids, memory spaces, calls, divergence, warp-wide and block-wide operations, atomics, graphs and launch
// errors.

#include "harness.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): device code cannot use std::array
namespace conformance {
namespace {

constexpr unsigned allLanes = 0xffffffff;

__host__ __device__ int scrambled(int i) {
  return static_cast<int>(static_cast<unsigned>(i + 1) * 2654435761U >> 20);
}

__device__ int threadNumber() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

template <class Function>
__global__ void storeResult(int* out, Function function) {
  out[threadNumber()] = static_cast<int>(function(threadNumber()));
}

/// `device(i)` in thread i must equal `host(i)`.
template <class Device, class Host>
void perThread(const char* name, int blocks, int threads, Device device, Host host) {
  const DeviceArray<int> out(std::size_t{1} * blocks * threads);
  storeResult<<<blocks, threads>>>(out.data(), device);
  expectEqual(name, out.read(), tabulate(blocks * threads, [&](int i) { return static_cast<int>(host(i)); }));
}

/// The sum of `term(j)` over the group of `size` consecutive threads that thread i is in.
template <class Term>
int groupSum(int i, int size, Term term) {
  unsigned sum = 0;
  for (int j = i - i % size; j < i - i % size + size; ++j) sum += term(j);
  return static_cast<int>(sum);
}

__global__ void storeCoordinates(int* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] +=
      static_cast<int>(100 * block + lane + gridDim.z);
}

struct Arguments {
  char small;
  double wide;
  short table[9];
};

__global__ void readArguments(char first, Arguments copied, const __grid_constant__ Arguments inPlace,
                              int* out) {
  copied.table[threadIdx.x] += 1;
  out[threadIdx.x] = first + copied.small + static_cast<int>(copied.wide) + copied.table[8 - threadIdx.x] +
                     inPlace.table[threadIdx.x];
}

__constant__ int coefficients[4] = {3, 5, 7};
__device__ int initialized[4] = {10, 20, 30, 40};
__device__ int* pointerToSecond = &initialized[1];
__device__ int total;
__managed__ int managed = 6;

__global__ void useVariables() {
  atomicAdd(&total, coefficients[threadIdx.x] * pointerToSecond[threadIdx.x % 3] + managed);
}

__global__ void reverseInShared(int n, int* values) {
  __shared__ char offsets[3];
  extern __shared__ int4 vectors[];
  if (threadIdx.x < 3) offsets[threadIdx.x] = static_cast<char>(threadIdx.x);
  for (unsigned i = threadIdx.x; i < n / 4U; i += blockDim.x)
    vectors[i] = reinterpret_cast<const int4*>(values)[i];
  __syncthreads();
  for (unsigned i = threadIdx.x; i < n + 0U; i += blockDim.x)
    values[i] = reinterpret_cast<int*>(vectors)[n - 1 - i] + offsets[i % 3];
}

__host__ __device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__host__ __device__ __noinline__ Arguments doubled(Arguments arguments, int index) {
  arguments.table[index] *= 2;
  arguments.wide += index;
  return arguments;
}

struct Shape {
  __host__ __device__ virtual int area(int side) const { return side * side; }
};

struct Triangle : Shape {
  __host__ __device__ int area(int side) const override { return side * side / 2; }
};

__host__ __device__ __noinline__ int areaOf(const Shape& shape, int side) { return shape.area(side); }

__host__ __device__ int makeCalls(int i) {
  const Arguments result = doubled({1, 2, {1, 2, 3, 4, 5, 6, 7, 8, 9}}, i % 9);
  const Shape square;
  const Triangle triangle;
  return fibonacci(i % 11) + result.table[i % 7] + static_cast<int>(result.wide) +
         areaOf(i % 3 ? square : triangle, i);
}

__host__ __device__ int sortAndBranch(int i) {
  int values[12];
  for (int j = 0; j < 12; ++j) {
    int k = j;
    for (; k > 0 && values[k - 1] > scrambled(i + j); --k) values[k] = values[k - 1];
    values[k] = scrambled(i + j);
  }
  int steps = 0;
  for (int n = values[i % 12] + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
    if (n % 7 == 0) continue;
    if (n % 101 == 0) return -steps;
    steps += n % 5 == 0 ? 3 : 1;
  }
  return steps;
}

__device__ __noinline__ int incremented(int* where) { return ++*where; }

__device__ int useGenericPointers(int i) {
  __shared__ int shared[64];
  int local = 100;
  shared[threadIdx.x] = 200;
  int* where = i == 2 ? &initialized[0] : i % 2 ? &shared[threadIdx.x] : &local;
  return incremented(where) + 1000 * static_cast<int>(__isShared(where));
}

__device__ int useHeap(int i) {
  auto* values = static_cast<int*>(malloc(3 * sizeof(int)));
  for (int j = 0; j < 3; ++j) values[j] = i + j;
  const int result = incremented(&values[i % 3]);
  free(values);
  return result;
}

/// Odd and even lanes meet in different shuffle instructions.
__device__ int shuffleInBranches(int i) {
  if (i % 2) return fibonacci(i % 5) + __shfl_xor_sync(allLanes, i, 1);
  return __shfl_xor_sync(allLanes, 2 * i, 1);
}

__device__ int sumInBlock(int i) {
  __shared__ int sums[256];
  sums[threadIdx.x] = scrambled(i);
  for (unsigned half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  __syncthreads();
  return sums[0];
}

/// The first warp produces, the second consumes, and the third takes no part.
__device__ int passByNamedBarrier(int i) {
  __shared__ int passed[32];
  if (i < 32) {
    passed[i] = scrambled(i);
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (i < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    return passed[63 - i];
  }
  return 0;
}

__global__ void updateAtomically(int* ints, unsigned* counters, unsigned long long* wide, float* floats,
                                 double* doubles) {
  __shared__ int blockSum;
  const int i = threadNumber();
  if (threadIdx.x == 0) blockSum = 0;
  __syncthreads();
  atomicAdd(&blockSum, i);
  __syncthreads();
  if (threadIdx.x == 0) atomicSub(&ints[0], blockSum);
  atomicMin(&ints[1], 7 - i);
  atomicMax(&ints[2], i - 7);
  atomicOr(&ints[3], 1 << i % 20);
  atomicXor(&ints[4], i % 999 == 0 ? i : 0);
  atomicAdd(&ints[5], atomicExch(&ints[6], 1));
  atomicInc(&counters[0], 6);
  atomicDec(&counters[1], 6);
  for (unsigned long long seen = 0, old = 1; old != seen;)
    seen = atomicCAS(wide, old = seen, seen + (1ULL << 33));
  atomicAdd(floats, 0.5F);
  atomicAdd(doubles, 0.25 * i);
}

/// The lanes of one warp compete for the lock, too.
__global__ void countUnderLock(int* lockAndCount) {
  while (atomicCAS(&lockAndCount[0], 0, 1) != 0) {
  }
  __threadfence();
  volatile int& count = lockAndCount[1];
  count = count + 1;
  __threadfence();
  atomicExch(&lockAndCount[0], 0);
}

__global__ void __launch_bounds__(64) scaleAndAdd(int* values, int factor, int term) {
  values[threadIdx.x] = values[threadIdx.x] * factor + term;
}

void checkGraph() {
  const DeviceArray<int> values(8);
  cudaStream_t streams[2];
  cudaEvent_t event = nullptr;
  for (cudaStream_t& stream : streams) require(cudaStreamCreate(&stream));
  require(cudaEventCreate(&event));
  require(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  scaleAndAdd<<<1, 8, 0, streams[0]>>>(values.data(), 1, 1);
  require(cudaEventRecord(event, streams[0]));
  require(cudaStreamWaitEvent(streams[1], event));
  for (int i = 0; i < 2; ++i) scaleAndAdd<<<1, 4, 0, streams[i]>>>(values.data() + (i ? 4 : 0), 2 + i, 0);
  require(cudaEventRecord(event, streams[1]));
  require(cudaStreamWaitEvent(streams[0], event));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  require(cudaStreamEndCapture(streams[0], &graph));
  require(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 3; ++i) require(cudaGraphLaunch(executable, streams[0]));
  expectEqual("a graph with two branches, three times", values.read(), {14, 14, 14, 14, 39, 39, 39, 39});
}

void checkGraphNodes() {
  const DeviceArray<int> values(2);
  cudaGraph_t graph = nullptr;
  require(cudaGraphCreate(&graph, 0));
  const auto addKernel = [&](int* target, int factor, int term, const cudaGraphNode_t* after) {
    void* arguments[] = {static_cast<void*>(&target), &factor, &term};
    const cudaKernelNodeParams kernel{reinterpret_cast<void*>(scaleAndAdd), 1, 1, 0, arguments, nullptr};
    cudaGraphNode_t node = nullptr;
    require(cudaGraphAddKernelNode(&node, graph, after, after ? 1 : 0, &kernel));
    return node;
  };
  const cudaGraphNode_t roots[] = {addKernel(values.data(), 1, 5, nullptr),
                                   addKernel(values.data() + 1, 1, 9, nullptr)};
  cudaGraphNode_t copy = nullptr;
  require(cudaGraphAddMemcpyNode1D(&copy, graph, roots, 2, values.data() + 1, values.data(), sizeof(int),
                                   cudaMemcpyDeviceToDevice));
  addKernel(values.data() + 1, 3, 0, &copy);
  cudaGraphExec_t executable = nullptr;
  require(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 2; ++i) require(cudaGraphLaunch(executable, nullptr));
  expectEqual("a graph that is built node by node", values.read(), {10, 30});
}

void checkLaunchErrors() {
  const DeviceArray<int> values(64);
  const auto expectError = [&](const char* name, dim3 grid, dim3 block, std::size_t sharedBytes,
                               cudaError_t error) {
    scaleAndAdd<<<grid, block, sharedBytes>>>(values.data(), 1, 1);
    expectEqual<int>(std::string("the error for ") + name, {cudaGetLastError(), cudaDeviceSynchronize()},
                     {error, cudaSuccess});
  };
  const cudaError_t badShape =
      CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
  expectError("no blocks", 0, 1, 0, badShape);
  expectError("no threads", 1, 0, 0, badShape);
  expectError("too many threads", 1, {64, 32}, 0, badShape);
  expectError("too deep a block", 1, {1, 1, 65}, 0, badShape);
  expectError("too high a grid", {1, 65536}, 1, 0, badShape);
  expectError("more threads than the launch bounds", 1, 65, 0, cudaErrorInvalidValue);
  expectError("too much shared memory", 1, 1, (48 << 10) + 1, cudaErrorInvalidValue);
  expectEqual("a rejected launch does not run", values.read(), std::vector(64, 0));
}

void checkMemory() {
  const DeviceArray<int> coordinates(std::size_t{24} * 105);
  storeCoordinates<<<dim3(2, 3, 4), dim3(7, 5, 3)>>>(coordinates.data());
  expectEqual("a 3-D grid", coordinates.read(),
              tabulate(24 * 105, [](int i) { return i / 105 * 100 + i % 105 % 32 + 4; }));

  const DeviceArray<int> sums(9);
  const Arguments arguments{-2, 1000, {0, 10, 20, 30, 40, 50, 60, 70, -80}};
  readArguments<<<1, 9>>>(5, arguments, arguments, sums.data());
  expectEqual("struct arguments", sums.read(), {923, 1083, 1083, 1083, 1084, 1083, 1083, 1083, 923});

  int value = 2;
  require(cudaMemcpyToSymbol(coefficients, &value, sizeof value, 3 * sizeof value));
  managed += 1;
  useVariables<<<1, 4>>>();
  require(cudaMemcpyFromSymbol(&value, total, sizeof value));
  expectEqual<int>("constant, device and managed variables", {value},
                   {3 * 20 + 5 * 30 + 7 * 40 + 2 * 20 + 4 * 7});

  constexpr int n = 16'000;
  const DeviceArray<int> values(tabulate(n, scrambled));
  require(cudaFuncSetAttribute(reverseInShared, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 * n));
  reverseInShared<<<1, 200, sizeof(int) * n>>>(n, values.data());
  expectEqual("64 kB of dynamic shared memory", values.read(),
              tabulate(n, [](int i) { return scrambled(n - 1 - i) + i % 3; }));
}

void checkAtomics() {
  const DeviceArray<int> ints(7);
  const DeviceArray<unsigned> counters(2);
  const DeviceArray<unsigned long long> wide(1);
  const DeviceArray<float> floats(1);
  const DeviceArray<double> doubles(1);
  updateAtomically<<<10, 100>>>(ints.data(), counters.data(), wide.data(), floats.data(), doubles.data());
  expectEqual("atomics on int", ints.read(), {-499'500, -992, 992, 0xfffff, 999, 999, 1});
  expectEqual("atomicInc and atomicDec", counters.read(), {1000 % 7, 7 - 1000 % 7});
  expectEqual("atomicCAS", wide.read(), {1000ULL << 33});
  expectEqual("atomicAdd on float", floats.read(), {500});
  expectEqual("atomicAdd on double", doubles.read(), {0.25 * 499'500});
  const DeviceArray<int> lockAndCount(2);
  countUnderLock<<<3, 70>>>(lockAndCount.data());
  expectEqual("a spin lock", lockAndCount.read(), {0, 210});
}

}  // namespace

#define PER_THREAD(blocks, threads, device, host) \
  perThread(#device, blocks, threads, [] __device__(int i) { return device; }, [](int i) { return host; })

void checkThreads() {
  checkMemory();
  PER_THREAD(2, 77, makeCalls(i), makeCalls(i));
  PER_THREAD(3, 77, sortAndBranch(i), sortAndBranch(i));
  PER_THREAD(1, 64, useGenericPointers(i), i == 2 ? 11 : i % 2 ? 1201 : 101);
  PER_THREAD(1, 40, useHeap(i), i + i % 3 + 1);

  PER_THREAD(2, 64, __shfl_sync(allLanes, i, scrambled(i), 8), i - i % 8 + scrambled(i) % 8);
  PER_THREAD(2, 64, __shfl_up_sync(allLanes, i, 3, 16), i % 16 < 3 ? i : i - 3);
  PER_THREAD(2, 64, __shfl_down_sync(allLanes, 0.5 * i, 5), 0.5 * (i % 32 < 27 ? i + 5 : i));
  PER_THREAD(2, 64, __shfl_xor_sync(allLanes, i, 9, 8), i % 16 < 8 ? i : i ^ 9);
  PER_THREAD(2, 64, shuffleInBranches(i), i % 2 ? fibonacci(i % 5) + 2 * (i - 1) : i + 1);
  PER_THREAD(2, 64, __ballot_sync(0xffU << (i & 24), scrambled(i) & 1),
             groupSum(i, 8, [](int j) { return (scrambled(j) & 1) << j % 32; }));
  PER_THREAD(
      2, 64,
      __all_sync(allLanes, i != 40) + 2 * __any_sync(allLanes, i == 70) + 4 * __uni_sync(allLanes, i < 100),
      (i / 32 != 1) + 2 * (i / 32 == 2) + 4 * (i / 32 != 3));
  PER_THREAD(1, 64, __match_any_sync(allLanes, i % 3),
             groupSum(i, 32, [&](int j) { return (j % 3 == i % 3) << j % 32; }));
  PER_THREAD(1, 64, __reduce_add_sync(allLanes, scrambled(i)) + __reduce_min_sync(allLanes, -i),
             groupSum(i, 32, scrambled) - (i | 31));
  PER_THREAD(1, 40, __activemask() + i, (i < 32 ? allLanes : 0xff) + i);
  PER_THREAD(3, 256, sumInBlock(i), groupSum(i, 256, scrambled));
  PER_THREAD(
      2, 100,
      __syncthreads_count(i % 3 == 0) + 100 * __syncthreads_and(i < 150) + 200 * __syncthreads_or(i == 150),
      i < 100 ? 34 + 100 : 33 + 200);
  PER_THREAD(1, 96, passByNamedBarrier(i), i / 32 == 1 ? scrambled(63 - i) : 0);
  checkAtomics();
  checkGraph();
  checkGraphNodes();
  checkLaunchErrors();
}

}  // namespace conformance
// NOLINTEND(modernize-avoid-c-arrays)
