// Measures how many thread-instructions the simulator executes per second of CPU time, with all its checks.

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <cstdio>
#include <ctime>

namespace {

constexpr double target = 100e6;
constexpr int side = 1024;
constexpr int cells = side * side;
constexpr int threads = 256;

__device__ int cell() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void initialize(double* u) { u[cell()] = cell() * 1e-3; }

__global__ void stencil(const double* u, double* next) {
  const int i = cell();
  if (i >= side && i < cells - side) next[i] = 0.25 * (u[i - side] + u[i + side] + u[i - 1] + u[i + 1]);
}

__global__ void transpose(const double* u, double* next) {
  next[cell() % side * side + cell() / side] = u[cell()];
}

__global__ void mathLibrary(const double* u, double* next) {
  next[cell()] = sin(u[cell()]) * exp(-sqrt(u[cell()]));
}

__global__ void reduce(const double* u, double* total) {
  __shared__ double sums[threads];  // NOLINT(modernize-avoid-c-arrays)
  sums[threadIdx.x] = u[cell()];
  for (unsigned half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

__global__ void histogram(const double* u, double* bins) {
  atomicAdd(&bins[static_cast<int>(u[cell()] * 7919e3 / 8) % 1000], 1);
}

__global__ void mandelbrot(const double* /*u*/, double* steps) {
  const int row = cell() / side;
  const float a = -2 + 2.6F / side * static_cast<float>(cell() % side);
  const float b = 1.2F / side * static_cast<float>(row);
  int step = 0;
  for (float x = 0, y = 0; step < 30 && x * x + y * y < 4; ++step) {
    const float nextX = x * x - y * y + a;
    y = 2 * x * y + b;
    x = nextX;
  }
  steps[cell()] = step;
}

}  // namespace

int main() {
  const auto count = reinterpret_cast<long (*)(const char*, int)>(dlsym(RTLD_DEFAULT, "gpuctxSimCount"));
  if (!count) {
    std::puts("usage: gpuctx simulate -- speed");
    return 2;
  }
  double* u = nullptr;
  double* next = nullptr;
  for (double** array : {&u, &next}) {
    cudaMalloc(array, cells * sizeof(double));
    initialize<<<cells / threads, threads>>>(*array);
  }
  cudaDeviceSynchronize();

  int failures = 0;
  const auto measure = [&](const char* name, void (*kernel)(const double*, double*)) {
    const long before = count("instructions", 0);
    const std::clock_t start = std::clock();
    kernel<<<cells / threads, threads>>>(u, next);
    const cudaError_t status = cudaDeviceSynchronize();
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    const double rate = static_cast<double>(count("instructions", 0) - before) / seconds;
    std::printf("%-12s %4.0f million thread-instructions per second, in %.2f s\n", name, rate / 1e6, seconds);
    failures += status != cudaSuccess || rate < target;
  };
  measure("stencil", stencil);
  measure("transpose", transpose);
  measure("math library", mathLibrary);
  measure("reduction", reduce);
  measure("histogram", histogram);
  measure("Mandelbrot", mandelbrot);
  return failures;
}
