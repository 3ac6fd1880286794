#include <gpuctx/gpuctx.hpp>

#include <iostream>
#include <numeric>

using namespace gpuctx;

__global__ void square(Range items, Index* out) {
  const Index i = items.begin + Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < items.end) out[i - items.begin] = i * i;
}

int main() {
  auto& gpus = GpuContext::instance();
  gpus.setActiveGPUs("all");                  // or a count such as 2, or a list such as "0,2-3"
  const Split split = gpus.split(1'000'000);  // a million items of work; a faster GPU gets more
  SpreadArray<Index> squares(split);          // each GPU stores its own items

  gpus.run(split, [&](Device& device, Range mine) {  // called once per GPU, concurrently
    const auto [blocks, threads] = device.launchSize(mine.size());
    square<<<blocks, threads, 0, device.stream()>>>(mine, squares.part(device, mine));
  });

  const auto result = squares.toVector();
  const Index sum = std::reduce(result.begin(), result.end());
  std::cout << split << "\nsum of squares: " << sum << '\n';
  return sum == 333'332'833'333'500'000 ? 0 : 1;
}
