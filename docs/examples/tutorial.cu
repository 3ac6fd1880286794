// The program of docs/tutorial.md: diffusion of a complex field, first on one GPU in plain CUDA and then,
// step by step, on all GPUs. Each step's result is checked against that of the one-GPU program.

#include <gpuctx/gpuctx.hpp>

#include <cublas_v2.h>
#include <cufft.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform.h>
#include <cmath>
#include <iostream>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

using namespace gpuctx;

namespace {

constexpr Index width = 1024;
constexpr Index height = 4096;
constexpr Index batch = 64;  // rows per cuFFT call
constexpr int timeSteps = 20;
constexpr double rate = 0.2;  // diffusivity * dt / dx^2
constexpr double pi = std::numbers::pi;
static_assert(height % batch == 0 && width % 256 == 0);

using Complex = cufftDoubleComplex;

/// The rows -1 to `height`, in host memory. The first and the last are the boundary, and stay zero.
using Field = std::vector<Complex>;

std::span<Complex> rowsOf(Field& field, Index begin, Index end) {
  return std::span(field).subspan((begin + 1) * width, (end - begin) * width);
}

__global__ void diffuseAcrossRows(const Complex* u, Complex* next) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  next[i] = {u[i].x + rate * (u[i - width].x - 2 * u[i].x + u[i + width].x),
             u[i].y + rate * (u[i - width].y - 2 * u[i].y + u[i + width].y)};
}

/// Diffusion along a row, for the Fourier coefficient at position i.
struct Damp {
  __host__ __device__ Complex operator()(Complex coefficient, Index i) const {
    const Index column = i % width;
    const double k = 2 * pi * static_cast<double>(column < width / 2 ? column : column - width) / width;
    const double factor = exp(-rate * k * k);
    return {factor * coefficient.x, factor * coefficient.y};
  }
};

/// Owns a cuFFT plan for `batch` rows, on the GPU that is current when it is created.
class Fft {
 public:
  explicit Fft(cudaStream_t stream) {
    check(cufftPlan1d(&plan_, width, CUFFT_Z2Z, batch));
    check(cufftSetStream(plan_, stream));
  }
  Fft(const Fft&) = delete;
  Fft& operator=(const Fft&) = delete;
  ~Fft() { cufftDestroy(plan_); }

  /// Transforms each row in place. `rows` must be a multiple of `batch`.
  void transform(Complex* data, Index rows, int direction) const {
    for (Index row = 0; row < rows; row += batch) {
      check(cufftExecZ2Z(plan_, data + row * width, data + row * width, direction));
    }
  }

 private:
  cufftHandle plan_ = 0;
};

/// Queues one time step for some rows. It also reads the row before them and the row after them.
void timeStep(cudaStream_t stream, cublasHandle_t cublas, const Fft& fft, Index rows, const Complex* u,
              Complex* next) {
  const Index cells = rows * width;
  diffuseAcrossRows<<<cells / 256, 256, 0, stream>>>(u, next);
  fft.transform(next, rows, CUFFT_FORWARD);
  thrust::transform(thrust::cuda::par_nosync.on(stream), next, next + cells,
                    thrust::counting_iterator<Index>(0), next, Damp{});
  fft.transform(next, rows, CUFFT_INVERSE);
  const double scale = 1.0 / width;
  check(cublasZdscal_64(cublas, cells, &scale, next, 1));
}

// The starting point: plain CUDA.

void onOneGpu(Field& field) {
  cudaStream_t stream = nullptr;
  cublasHandle_t cublas = nullptr;
  check(cudaStreamCreate(&stream));
  check(cublasCreate(&cublas));
  check(cublasSetStream(cublas, stream));
  const Fft fft(stream);

  const std::size_t bytes = field.size() * sizeof(Complex);
  Complex* u = nullptr;
  Complex* next = nullptr;
  check(cudaMalloc(&u, bytes));
  check(cudaMalloc(&next, bytes));
  check(cudaMemcpy(u, field.data(), bytes, cudaMemcpyDefault));
  check(cudaMemcpy(next, field.data(), bytes, cudaMemcpyDefault));

  for (int t = 0; t < timeSteps; ++t) {
    timeStep(stream, cublas, fft, height, u + width, next + width);
    std::swap(u, next);
  }
  check(cudaMemcpy(field.data(), u, bytes, cudaMemcpyDefault));

  check(cudaFree(u));
  check(cudaFree(next));
  check(cublasDestroy(cublas));
  check(cudaStreamDestroy(stream));
}

// Step 1: gpuctx owns the stream, the handles and the memory.

const PerDevice<Fft> plans([](Device& device) { return Fft(device.stream()); });

void timeStep(Device& device, Index rows, const Complex* u, Complex* next) {
  timeStep(device.stream(), device.cublas(), plans[device], rows, u, next);
}

void withHandles(Field& field) {
  Device& device = GpuContext::instance().fastest();
  const auto guard = device.activate();  // the device is current until the end of the scope
  DeviceBuffer u(device, field);         // allocates and uploads
  DeviceBuffer next(device, field);
  for (int t = 0; t < timeSteps; ++t) {
    timeStep(device, height, u.data() + width, next.data() + width);
    std::swap(u, next);
  }
  u.copyTo(field);
}

// Step 2: all GPUs, with the field in host memory.

void withRun(Field& field) {
  auto& gpus = GpuContext::instance();
  const Split split = gpus.split(height, {.granularity = batch});
  Field next = field;
  for (int t = 0; t < timeSteps; ++t) {
    gpus.run(split, [&](Device& device, Range rows) {
      const DeviceBuffer in(device, rowsOf(field, rows.begin - 1, rows.end + 1));
      DeviceBuffer<Complex> out(device, rows.size() * width);
      timeStep(device, rows.size(), in.data() + width, out.data());
      out.copyTo(rowsOf(next, rows.begin, rows.end));
    });
    std::swap(field, next);
  }
}

// Step 3: the field stays on the GPUs.

void withArrays(Field& field) {
  auto& gpus = GpuContext::instance();
  const Split split = gpus.split(height, {.granularity = batch});
  SpreadArray<Complex> u(split, {.perItem = width, .halo = 1});
  SpreadArray<Complex> next(split, {.perItem = width, .halo = 1});
  u.scatter(rowsOf(field, 0, height));
  for (int t = 0; t < timeSteps; ++t) {
    gpus.run(split, [&](Device& device, Range rows) {
      timeStep(device, rows.size(), u.part(device, rows), next.part(device, rows));
    });
    std::swap(u, next);
    u.exchangeHalos();
  }
  u.gather(rowsOf(field, 0, height));
}

// Step 4: the split adapts to the measured times.

void withBalancer(Field& field) {
  Balancer balancer(height, {.granularity = batch});
  SpreadArray<Complex> u(balancer.split(), {.perItem = width, .halo = 1});
  SpreadArray<Complex> next(balancer.split(), {.perItem = width, .halo = 1});
  u.scatter(rowsOf(field, 0, height));
  for (int t = 0; t < timeSteps; ++t) {
    balancer.run([&](Device& device, Range rows) {
      timeStep(device, rows.size(), u.part(device, rows), next.part(device, rows));
    });
    std::swap(u, next);
    u.exchangeHalos();
    rebalance(balancer, u, next);
  }
  u.gather(rowsOf(field, 0, height));
  std::cout << balancer.report();
}

/// The exact solution after some time steps: a wave that keeps its shape and decays.
Field wave(int steps) {
  const double kx = -2 * pi * 30 / width;
  const double ky = pi * 401 / (height + 1);
  const double decay = std::pow((1 - 2 * rate * (1 - std::cos(ky))) * std::exp(-rate * kx * kx), steps);
  Field field((height + 2) * width);
  for (int row = 0; row < height; ++row) {
    const double amplitude = decay * std::sin(ky * (row + 1));
    for (int column = 0; Complex& cell : rowsOf(field, row, row + 1)) {
      cell = {amplitude * std::cos(kx * column), amplitude * std::sin(kx * column)};
      ++column;
    }
  }
  return field;
}

/// Prints whether all cells agree to within rounding. A NaN counts as wrong.
bool matches(const char* name, const Field& field, const Field& expected) {
  Index wrong = 0;
  for (std::size_t i = 0; i < field.size(); ++i) {
    wrong += !(cuCabs(cuCsub(field[i], expected[i])) < 1e-10);
  }
  std::cout << name << ": " << wrong << " wrong cells\n";
  return wrong == 0;
}

}  // namespace

int main() {
  const Field initial = wave(0);
  Field reference = initial;
  onOneGpu(reference);
  bool correct = matches("one GPU, against the exact solution", reference, wave(timeSteps));

  for (const auto& [name, solve] : {std::pair{"step 1", &withHandles}, std::pair{"step 2", &withRun},
                                    std::pair{"step 3", &withArrays}, std::pair{"step 4", &withBalancer}}) {
    Field field = initial;
    solve(field);
    correct &= matches(name, field, reference);
  }
  return correct ? 0 : 1;
}
