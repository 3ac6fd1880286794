// The part of a static CUDA runtime that matters to a body: a last error behind hidden symbols, which
// libgpuctx cannot see.

#include <cuda_runtime_api.h>
#include <utility>

namespace {
thread_local cudaError_t lastError = cudaSuccess;
}

void launchBadly() { lastError = cudaErrorInvalidConfiguration; }
cudaError_t cudaPeekAtLastError() { return lastError; }
cudaError_t cudaGetLastError() { return std::exchange(lastError, cudaSuccess); }
