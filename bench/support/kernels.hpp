#pragma once

#include <gpuctx/handles.hpp>
#include <gpuctx/range.hpp>

namespace gpuctx::bench {

using Count = unsigned long long;

void launchNothing(cudaStream_t stream);
/// Launches one thread that spins for this long.
void launchDelay(Count nanoseconds, cudaStream_t stream);

/// y = 2 x + 1.
void launchLight(Index n, const float* x, float* y, cudaStream_t stream);

/// One block per item. Each thread does `steps[item]` multiply-adds, and the block adds that to
/// `counts[item]`.
constexpr int threadsPerItem = 256;
void launchSteps(Range items, const int* steps, Count* counts, cudaStream_t stream);

/// The upper half of the Mandelbrot set, expensive rows last. Adds a row's cost to `counts[row]`: the steps
/// of the slowest pixel in each warp.
constexpr int mandelbrotRows = 8192;
void launchMandelbrot(Range rows, Count* counts, cudaStream_t stream);

}  // namespace gpuctx::bench
