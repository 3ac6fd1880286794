// The heat equation on a periodic square, split by rows. The first split gives all GPUs equal shares. A
// Balancer then times the steps and moves rows between the GPUs.
// usage: heat [SIDE]

#include <gpuctx/gpuctx.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>
#include <vector>

using namespace gpuctx;

namespace {

constexpr int steps = 200;
constexpr double rate = 0.2;  // diffusivity * dt / dx^2

/// Also reads the row before `u` and the row after its last, which are the halos.
__global__ void diffuse(Index cells, int side, const double* u, double* next) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= cells) return;
  const Index row = i - i % side;
  const double around = u[i - side] + u[i + side] + u[row + (i + side - 1) % side] + u[row + (i + 1) % side];
  next[i] = u[i] + rate * (around - 4 * u[i]);
}

}  // namespace

int main(int argc, char** argv) {
  const int side = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 4096;
  if (side < 1) {
    std::cerr << "usage: heat [SIDE], where SIDE is a positive number of cells\n";
    return 2;
  }

  // A sine wave keeps its shape and decays by a known factor per step, so the exact result is known.
  const int periods = 1 + side / 128;
  const double kx = 2 * std::numbers::pi * periods / side;
  const double ky = 2 * kx;
  const double decay = std::pow(1 - 2 * rate * (2 - std::cos(kx) - std::cos(ky)), steps);
  std::vector<double> wave;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) wave.push_back(std::sin(kx * x + ky * y));
  }

  Balancer balancer(side, {.weights = std::vector(GpuContext::instance().activeGPUs().size(), 1.0)});
  const SpreadOptions rows{.perItem = side, .halo = 1, .periodic = true};
  SpreadArray<double> u(balancer.split(), rows);
  SpreadArray<double> next(balancer.split(), rows);
  u.scatter(wave);

  int moves = 0;
  for (int step = 0; step < steps; ++step) {
    balancer.run([&](Device& device, Range mine) {
      const Index cells = mine.size() * side;
      const auto [blocks, threads] = device.launchSize(cells);
      diffuse<<<blocks, threads, 0, device.stream()>>>(cells, side, u.part(device, mine),
                                                       next.part(device, mine));
    });
    std::swap(u, next);
    u.exchangeHalos();
    moves += rebalance(balancer, u, next);
  }

  double error = 0;
  for (std::size_t i = 0; const double value : u.toVector()) error += std::pow(value - decay * wave[i++], 2);
  error = std::sqrt(error / static_cast<double>(wave.size()));
  std::cout << "after " << moves << " moves: " << balancer.split() << "\nthe wave decayed to " << decay
            << "; the RMS error is " << error << '\n';
  return error < 1e-12 ? 0 : 1;
}
