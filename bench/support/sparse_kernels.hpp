#pragma once

#include <gpuctx/handles.hpp>

// Special-purpose kernels, as peers for the sparse benchmark. Each pointer is to memory that the GPU can
// access.

namespace gpuctx::bench {

struct CsrView {
  int rows;
  const int* starts;
  const int* columns;
  const double* values;
};

constexpr int sparseBlockSize = 256;
constexpr int maxEntriesPerBlock = 2048;

/// Computes y = A x by the CSR-stream method. Thread block i handles the rows from `firstRows[i]` up to
/// `firstRows[i + 1]`, which must have at most `maxEntriesPerBlock` entries.
void launchCsrStream(CsrView a, int blocks, const int* firstRows, const double* x, double* y,
                     cudaStream_t stream);

/// The state of conjugate gradients with a diagonal preconditioner, in the usual notation. Before the first
/// step, p and q are 0, z is the preconditioned r, `rzTerms` adds up to r . z, and `rho[1]` is not 0.
struct SolverState {
  CsrView a;
  const double* inverseDiagonal;
  double *x, *r, *z, *p, *q;
  double* rho;  ///< r . z of this step and of the previous one
  int blocks;
  double *pqTerms, *rzTerms, *rrTerms;  ///< each thread block's term of p . q, r . z and r . r
};

/// Launches one step as two kernels.
void launchFusedStep(const SolverState& state, cudaStream_t stream);

}  // namespace gpuctx::bench
