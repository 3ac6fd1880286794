#pragma once

// What the programs of the gallery share.

#include <cuda_runtime.h>
#include <cstdio>
#include <cstdlib>

#include "program.hpp"

namespace gallery {

inline void expect(bool condition, int line = __builtin_LINE()) {
  if (condition) return;
  std::printf("the check in line %d failed\n", line);
  std::exit(1);
}

inline void check(cudaError_t status, int line = __builtin_LINE()) { expect(status == cudaSuccess, line); }

constexpr int n = 256;

/// Zeros on the current GPU.
inline int* deviceInts(int count = n) {
  int* values = nullptr;
  check(cudaMalloc(&values, count * sizeof(int)));
  check(cudaMemset(values, 0, count * sizeof(int)));
  check(cudaStreamSynchronize(nullptr));
  return values;
}

inline int* pinnedInts() {
  int* values = nullptr;
  check(cudaMallocHost(&values, n * sizeof(int)));
  for (int i = 0; i < n; ++i) values[i] = 0;
  return values;
}

inline cudaStream_t newStream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

/// An event that is recorded in a stream of the current GPU.
inline cudaEvent_t record(cudaStream_t stream = nullptr) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaEventRecord(event, stream));
  return event;
}

/// Gives each GPU access to the others. GPU 0 is current afterwards.
inline void enablePeers() {
  for (int gpu = 2; gpu >= 0; --gpu) {
    check(cudaSetDevice(gpu));
    for (const int step : {1, 2}) check(cudaDeviceEnablePeerAccess((gpu + step) % 3, 0));
  }
}

inline void synchronizeAll() {
  for (int gpu = 2; gpu >= 0; --gpu) {
    cudaSetDevice(gpu);
    cudaDeviceSynchronize();
  }
}

inline int valueAt(const int* address) {
  int value = 0;
  check(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDefault));
  return value;
}

static __device__ int threadNumber() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }
static __global__ void fill(int* values, int value) { values[threadNumber()] = value; }
static __global__ void addTo(int* to, const int* from) { to[threadNumber()] += from[threadNumber()]; }
static __global__ void setFlag(volatile int* flag) { *flag = 1; }
static __global__ void waitForFlag(const volatile int* flag) {
  while (*flag == 0) {
  }
}

}  // namespace gallery
