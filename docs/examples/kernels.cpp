// Compiles a kernel template at run time and runs it on all GPUs. Building this program needs no nvcc.

#include <gpuctx/gpuctx.hpp>
#include <gpuctx/jit.hpp>

#include <algorithm>
#include <iostream>

int main() {
  using namespace gpuctx;
  const auto module = jit::Module::fromSource(R"(
    template <class T>
    __global__ void scale(long n, T factor, T* x) {
      const long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
      if (i < n) x[i] *= factor;
    })");
  const jit::Kernel scale = module.kernel("scale<float>");

  auto& gpus = GpuContext::instance();
  SpreadArray<float> x(gpus.split(1'000'000));
  x.scatter(std::vector(1'000'000, 2.0F));
  gpus.run(x.split(), [&](Device& device, Range mine) {
    scale(device, mine.size(), mine.size(), 3.0F, x.part(device, mine));  // one thread per item
  });

  const Index right = std::ranges::count(x.toVector(), 6.0F);
  std::cout << right << " of " << x.size() << " are right\n";
  return right == x.size() ? 0 : 1;
}
