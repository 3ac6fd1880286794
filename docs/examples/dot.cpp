// A dot product with cuBLAS on all GPUs. It has no kernel of its own, so it needs no nvcc.

#include <gpuctx/gpuctx.hpp>

#include <cublas_v2.h>
#include <iostream>
#include <vector>

int main() {
  using namespace gpuctx;
  auto& gpus = GpuContext::instance();
  const Split split = gpus.split(1'000'000);  // a faster GPU gets more of the items

  SpreadArray<double> x(split);
  x.scatter(std::vector(1'000'000, 0.5));

  // The body runs once per GPU, concurrently, with that GPU current.
  const double dot = gpus.sum(split, [&](Device& device, Range mine) {
    const double* part = x.part(device, mine);
    double result = 0;
    check(cublasDdot_64(device.cublas(), mine.size(), part, 1, part, 1, &result));
    return result;
  });

  std::cout << split << "\nx.x = " << dot << '\n';
  return dot == 250'000 ? 0 : 1;
}
