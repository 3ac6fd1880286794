// Jacobi relaxation of Laplace's equation on a square that is split by rows. The halos travel while the
// interior rows are computed in a second stream, and the norm of the change decides when to stop. usage:
// jacobi [SIDE]

#include <gpuctx/gpuctx.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <numbers>
#include <vector>

using namespace gpuctx;

namespace {

constexpr double tolerance = 0.02;  // relative to the first change
constexpr int maxIterations = 1000;

/// The first and last columns are fixed. The rows above and below the square are zero.
__host__ __device__ double relaxed(const double* u, Index i, int side) {
  const Index column = i % side;
  return column == 0 || column == side - 1 ? u[i] : 0.25 * (u[i - side] + u[i + side] + u[i - 1] + u[i + 1]);
}

__global__ void relax(Range cells, int side, const double* u, double* next, double* squaredChange) {
  const Index i = cells.begin + Index{blockIdx.x} * blockDim.x + threadIdx.x;
  double sum = 0;
  if (i < cells.end) {
    next[i] = relaxed(u, i, side);
    sum = (next[i] - u[i]) * (next[i] - u[i]);
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(squaredChange, sum);
}

std::vector<double> relaxOnHost(std::vector<double> grid, int side, int iterations) {
  std::vector<double> padded(grid.size() + std::size_t{2} * side);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    std::ranges::copy(grid, padded.begin() + side);
    for (Index i = 0; i < std::ssize(grid); ++i) grid[i] = relaxed(&padded[side], i, side);
  }
  return grid;
}

}  // namespace

int main(int argc, char** argv) {
  const int side = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 512;
  if (side < 3) {
    std::cerr << "usage: jacobi [SIDE], where SIDE is at least 3\n";
    return 2;
  }
  std::vector<double> start(std::size_t{1} * side * side);
  for (Index row = 0; row < side; ++row) {
    const double height = static_cast<double>(row + 1) / (side + 1);
    start[row * side] = start[(row + 1) * side - 1] = std::sin(2 * std::numbers::pi * height);
  }

  auto& gpus = GpuContext::instance();
  const Split split = gpus.split(side, {.score = Score::bandwidth});
  SpreadArray<double> u(split, {.perItem = side, .halo = 1});
  SpreadArray<double> next(split, {.perItem = side, .halo = 1});
  ReplicatedArray<double> squaredChange(split, 1);
  std::map<int, Lease> interiors;
  for (Device& device : gpus.activeDevices()) interiors.emplace(device.id(), device.lease());
  u.scatter(start);

  int iterations = 0;
  double firstChange = 0;
  double change = 0;
  do {
    gpus.enqueue(split, [&](Device& device, Range mine) {
      const auto relaxRows = [&](Index begin, Index end, cudaStream_t stream) {
        if (begin >= end) return;
        const auto [blocks, threads] = device.launchSize((end - begin) * side, 256);
        relax<<<blocks, threads, 0, stream>>>({begin * side, end * side}, side, u.part(device, mine),
                                              next.part(device, mine), squaredChange.on(device));
      };
      cudaStream_t interior = interiors.at(device.id()).stream();
      check(cudaMemsetAsync(squaredChange.on(device), 0, sizeof(double), device.stream()));
      device.orderBefore(interior);
      relaxRows(0, 1, device.stream());
      if (mine.size() > 1) relaxRows(mine.size() - 1, mine.size(), device.stream());
      relaxRows(1, mine.size() - 1, interior);
    });
    next.exchangeHalos();  // waits for the main streams only
    gpus.enqueue(split,
                 [&](Device& device, Range) { device.orderAfter(interiors.at(device.id()).stream()); });
    std::swap(u, next);

    double sum = 0;
    squaredChange.sumTo(std::span(&sum, 1));
    change = std::sqrt(sum);
    if (++iterations == 1) firstChange = change;
  } while (change > tolerance * firstChange && iterations < maxIterations);

  const bool right = u.toVector() == relaxOnHost(start, side, iterations);
  std::cout << split << "\nthe change fell from " << firstChange << " to " << change << " in " << iterations
            << " iterations\nthe grid " << (right ? "equals" : "differs from") << " the host's\n";
  return right && iterations < maxIterations ? 0 : 1;
}
