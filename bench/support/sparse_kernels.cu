#include "sparse_kernels.hpp"

namespace gpuctx::bench {
namespace {

constexpr int threadsPerWarp = 32;
constexpr int warpsPerBlock = sparseBlockSize / threadsPerWarp;

__global__ void csrStream(CsrView a, const int* firstRows, const double* x, double* y) {
  __shared__ double products[maxEntriesPerBlock];  // NOLINT(modernize-avoid-c-arrays)
  const int thread = static_cast<int>(threadIdx.x);
  const int firstRow = firstRows[blockIdx.x];
  const int endRow = firstRows[blockIdx.x + 1];
  const int first = a.starts[firstRow];
  const int count = a.starts[endRow] - first;
  for (int i = thread; i < count; i += sparseBlockSize)
    products[i] = a.values[first + i] * x[a.columns[first + i]];
  __syncthreads();
  for (int row = firstRow + thread; row < endRow; row += sparseBlockSize) {
    double sum = 0;
    for (int i = a.starts[row]; i < a.starts[row + 1]; ++i) sum += products[i - first];
    y[row] = sum;
  }
}

/// Returns the sum of all threads' values to each thread of the block.
__device__ double blockSum(double value) {
  __shared__ double warpSums[warpsPerBlock];  // NOLINT(modernize-avoid-c-arrays)
  for (int offset = threadsPerWarp / 2; offset > 0; offset /= 2)
    value += __shfl_down_sync(~0U, value, offset);
  if (threadIdx.x % threadsPerWarp == 0) warpSums[threadIdx.x / threadsPerWarp] = value;
  __syncthreads();
  double sum = 0;
  for (const double term : warpSums) sum += term;
  __syncthreads();  // the next call overwrites warpSums
  return sum;
}

/// Adds up the terms that the blocks of the previous kernel wrote.
__device__ double sumOfTerms(const double* terms) {
  double sum = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += sparseBlockSize) sum += terms[i];
  return blockSum(sum);
}

__device__ int firstRowOfThread() { return static_cast<int>(blockIdx.x * sparseBlockSize + threadIdx.x); }

/// Updates p and q = A p. Since q = A z + beta q, no thread needs another thread's element of the new p.
__global__ void updateDirection(SolverState s) {
  const double rho = sumOfTerms(s.rzTerms);
  const double beta = rho / s.rho[1];
  double pq = 0;
  for (int row = firstRowOfThread(); row < s.a.rows; row += s.blocks * sparseBlockSize) {
    const double p = s.z[row] + beta * s.p[row];
    double q = beta * s.q[row];
    for (int i = s.a.starts[row]; i < s.a.starts[row + 1]; ++i) q += s.a.values[i] * s.z[s.a.columns[i]];
    s.p[row] = p;
    s.q[row] = q;
    pq += p * q;
  }
  pq = blockSum(pq);
  if (threadIdx.x == 0) s.pqTerms[blockIdx.x] = pq;
  if (firstRowOfThread() == 0) s.rho[0] = rho;
}

/// Updates x, r and z.
__global__ void updateSolution(SolverState s) {
  const double alpha = s.rho[0] / sumOfTerms(s.pqTerms);
  double rz = 0;
  double rr = 0;
  for (int row = firstRowOfThread(); row < s.a.rows; row += s.blocks * sparseBlockSize) {
    const double x = s.x[row] + alpha * s.p[row];
    const double r = s.r[row] - alpha * s.q[row];
    const double z = s.inverseDiagonal[row] * r;
    s.x[row] = x;
    s.r[row] = r;
    s.z[row] = z;
    rz += r * z;
    rr += r * r;
  }
  rz = blockSum(rz);
  rr = blockSum(rr);
  if (threadIdx.x == 0) {
    s.rzTerms[blockIdx.x] = rz;
    s.rrTerms[blockIdx.x] = rr;
  }
  if (firstRowOfThread() == 0) s.rho[1] = s.rho[0];
}

}  // namespace

void launchCsrStream(CsrView a, int blocks, const int* firstRows, const double* x, double* y,
                     cudaStream_t stream) {
  csrStream<<<blocks, sparseBlockSize, 0, stream>>>(a, firstRows, x, y);
}

void launchFusedStep(const SolverState& state, cudaStream_t stream) {
  updateDirection<<<state.blocks, sparseBlockSize, 0, stream>>>(state);
  updateSolution<<<state.blocks, sparseBlockSize, 0, stream>>>(state);
}

}  // namespace gpuctx::bench
