#include <gpuctx/gpuctx.hpp>

#include <cublas_v2.h>
#include <iostream>
#include <vector>

int main() {
  using namespace gpuctx;
  const std::vector<double> x(1'000'000, 0.5);

  auto& gpus = GpuContext::instance();
  const Split split = gpus.split(std::ssize(x));  // by the speed of each GPU

  // The body runs once per GPU, concurrently, with that GPU current.
  const double dot = gpus.sum(split, [&](Device& device, Range mine) {
    const size_t bytes = mine.size() * sizeof(double);
    double* part = nullptr;
    double result = 0;
    check(cudaMalloc(&part, bytes));
    check(cudaMemcpyAsync(part, &x[mine.begin], bytes, cudaMemcpyHostToDevice, device.stream()));
    check(cublasDdot_64(device.cublas(), mine.size(), part, 1, part, 1, &result));
    check(cudaFree(part));
    return result;
  });

  std::cout << split << "\nx.x = " << dot << '\n';
  return dot == 250'000 ? 0 : 1;
}
