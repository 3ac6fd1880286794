// Time steps with a Balancer. Each step computes y += A x, and the rows of A and y move between the GPUs
// whenever the split changes.

#include <gpuctx/gpuctx.hpp>

#include <cublas_v2.h>
#include <algorithm>
#include <iostream>
#include <vector>

int main() {
  using namespace gpuctx;
  constexpr int rows = 4096;
  constexpr int columns = 1024;

  Balancer balancer(rows, {.granularity = 32, .score = Score::bandwidth});
  SpreadArray<double> a(balancer.split(), {.perItem = columns});
  SpreadArray<double> y(balancer.split());
  ReplicatedArray<double> x(columns);
  a.scatter(std::vector(a.size(), 0.25));
  x.broadcast(std::vector(columns, 2.0));

  GpuContext::instance().warmUp();
  for (int step = 1; step <= 10; ++step) {
    balancer.run([&](Device& device, Range mine) {
      const double one = 1;
      check(cublasDgemv_64(device.cublas(), CUBLAS_OP_T, columns, mine.size(), &one, a.part(device, mine),
                           columns, x.on(device), 1, &one, y.part(device, mine), 1));
    });
    if (rebalance(balancer, a, y)) std::cout << "after step " << step << ": " << balancer.split() << '\n';
  }
  const bool right = std::ranges::count(y.toVector(), 10 * 0.5 * columns) == rows;
  std::cout << (right ? "right\n" : "wrong\n");
  return right ? 0 : 1;
}
