// Thrust, CUB and cooperative groups.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <thrust/complex.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/transform.h>
#include <cub/block/block_radix_sort.cuh>
#include <numeric>

#include "harness.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): device code cannot use std::array
namespace conformance {
namespace {

namespace cg = cooperative_groups;

struct IsOdd {
  __host__ __device__ bool operator()(int value) const { return value % 2 != 0; }
};

struct ModulusOfExponential {
  __device__ double operator()(double x) const {
    return thrust::abs(thrust::exp(thrust::complex<double>(x, 3 * x)));
  }
};

__global__ void sortInBlock(int* values) {
  using Sort = cub::BlockRadixSort<int, 128, 2>;
  __shared__ Sort::TempStorage storage;
  int* own = values + std::size_t{2} * threadIdx.x;
  int keys[2] = {own[0], own[1]};
  Sort(storage).Sort(keys);
  own[0] = keys[0];
  own[1] = keys[1];
}

/// Each block sums its part, and then all read the sums of all.
__global__ void sumOverGrid(const int* values, int* partial, int* totals) {
  __shared__ int staged[64];
  const cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, staged, values + std::size_t{64} * blockIdx.x, sizeof staged);
  cg::wait(block);
  const auto tile = cg::tiled_partition<16>(block);
  const int sum = cg::reduce(tile, staged[63 - threadIdx.x], cg::plus<int>());
  if (tile.thread_rank() == 0) atomicAdd(&partial[blockIdx.x], sum);
  cg::this_grid().sync();
  if (threadIdx.x < gridDim.x) atomicAdd(&totals[blockIdx.x], partial[threadIdx.x]);
}

}  // namespace

void checkLibraries() {
  constexpr int n = 50'001;
  const std::vector<int> values =
      tabulate(n, [](int i) { return static_cast<int>(i * 2654435761U >> 20) - 2000; });
  const DeviceArray<int> in(values);
  const DeviceArray<int> out(n);
  std::vector<int> expected(n);

  thrust::transform(thrust::device, in.data(), in.data() + n, in.data(), out.data(),
                    cuda::std::multiplies<int>());
  expectEqual("thrust::transform", out.read(), tabulate(n, [&](int i) { return values[i] * values[i]; }));

  expectEqual<int>("thrust::reduce", {thrust::reduce(thrust::device, in.data(), in.data() + n)},
                   {std::reduce(values.begin(), values.end())});

  thrust::inclusive_scan(thrust::device, in.data(), in.data() + n, out.data());
  std::inclusive_scan(values.begin(), values.end(), expected.begin());
  expectEqual("thrust::inclusive_scan", out.read(), expected);

  thrust::copy_if(thrust::device, in.data(), in.data() + n, out.data(), IsOdd());
  std::ranges::copy_if(values, expected.begin(), IsOdd());
  expectEqual("thrust::copy_if", out.read(), expected);

  const std::vector<double> reals = tabulate(1000, [](int i) { return i / 64.0; });
  const DeviceArray<double> moduli(reals);
  thrust::transform(thrust::device, moduli.data(), moduli.data() + 1000, moduli.data(),
                    ModulusOfExponential());
  const std::vector<double> found = moduli.read();
  compareErrors("thrust::exp of a complex number", bitsOf(found),
                tabulate(1000, [&](int i) { return std::abs(found[i] / std::exp(reals[i]) - 1); }), 2e-15,
                {});

  expected.assign(values.begin(), values.begin() + 256);
  const DeviceArray<int> keys(expected);
  sortInBlock<<<1, 128>>>(keys.data());
  std::ranges::sort(expected);
  expectEqual("cub::BlockRadixSort", keys.read(), expected);

  const DeviceArray<int> partial(20);
  const DeviceArray<int> totals(20);
  const void* pointers[] = {in.data(), partial.data(), totals.data()};
  const auto argument = [&](int i) { return static_cast<void*>(&pointers[i]); };
  void* arguments[] = {argument(0), argument(1), argument(2)};
  require(cudaLaunchCooperativeKernel(sumOverGrid, 20, 64, arguments));
  expectEqual("cooperative groups", totals.read(),
              std::vector(20, std::reduce(values.begin(), values.begin() + 1280)));
  expectEqual<int>("the error for too large a cooperative launch",
                   {cudaLaunchCooperativeKernel(sumOverGrid, 1 << 20, 64, arguments)},
                   {cudaErrorCooperativeLaunchTooLarge});
}

}  // namespace conformance
// NOLINTEND(modernize-avoid-c-arrays)
