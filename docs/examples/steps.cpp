// Time steps on a split that learns. Each step multiplies every device's rows of a matrix by a vector.

#include <gpuctx/gpuctx.hpp>

#include <cublas_v2.h>
#include <algorithm>
#include <iostream>
#include <memory>
#include <vector>

using namespace gpuctx;

namespace {

constexpr int rows = 4096;
constexpr int columns = 1024;

std::shared_ptr<double> filled(Device& device, std::size_t count, double value) {
  const std::vector<double> values(count, value);
  double* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(double)));
  check(cudaMemcpyAsync(memory, values.data(), count * sizeof(double), cudaMemcpyHostToDevice,
                        device.stream()));
  return {memory, cudaFree};
}

/// Each device has the whole problem, so that its share can move.
struct Problem {
  explicit Problem(Device& device)
      : a(filled(device, std::size_t{rows} * columns, 0.25)),
        x(filled(device, columns, 2)),
        y(filled(device, rows, 0)) {}

  std::shared_ptr<double> a, x, y;
};

}  // namespace

int main() {
  auto& gpus = GpuContext::instance();
  const PerDevice<Problem> problem;
  gpus.warmUp();
  gpus.forEachActive([&](Device& device) { problem[device]; });

  Balancer balancer(rows, {.granularity = 32, .score = Score::bandwidth});
  std::vector<double> result(rows);
  for (int step = 1; step <= 10; ++step) {
    balancer.run([&](Device& device, Range mine) {
      const Problem& p = problem[device];
      const double alpha = step;
      const double beta = 0;
      check(cublasDgemv_64(device.cublas(), CUBLAS_OP_N, mine.size(), columns, &alpha, p.a.get() + mine.begin,
                           rows, p.x.get(), 1, &beta, p.y.get(), 1));
      check(cudaMemcpyAsync(&result[mine.begin], p.y.get(), mine.size() * sizeof(double),
                            cudaMemcpyDeviceToHost, device.stream()));
    });
    if (balancer.rebalance()) std::cout << "after step " << step << ": " << balancer.split() << '\n';
  }
  const bool right = std::ranges::count(result, 10 * 0.5 * columns) == rows;
  std::cout << (right ? "right\n" : "wrong\n");
  return right ? 0 : 1;
}
