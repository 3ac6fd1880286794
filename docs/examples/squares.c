/* The sum of the squares of a vector, on all GPUs, in C99. */

#include <gpuctx/gpuctx.h>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdio.h>

enum { n = 1000000, maxDevices = 64 };
static double x[n];

/* Runs once per GPU, concurrently, with that GPU current. */
static int square(int device, int64_t begin, int64_t end, void* sums) {
  const size_t bytes = (size_t)(end - begin) * sizeof(double);
  cublasHandle_t cublas = NULL;
  double* part = NULL;
  int status = cudaMalloc((void**)&part, bytes);
  if (!status) status = gpuctxCopyBytes(part, x + begin, bytes);
  if (!status) status = gpuctxCublas(device, &cublas);
  if (!status) status = cublasDdot_64(cublas, end - begin, part, 1, part, 1, (double*)sums + device);
  cudaFree(part);
  return status;
}

int main(void) {
  gpuctxShare shares[maxDevices];
  double sums[maxDevices] = {0};
  int count = 0;
  for (int i = 0; i < n; ++i) x[i] = 0.5;

  if (gpuctxSplit(n, NULL, shares, maxDevices, &count) || gpuctxRun(shares, count, square, sums)) {
    fprintf(stderr, "%s\n", gpuctxLastError());
    return 1;
  }

  double total = 0;
  for (int i = 0; i < count; ++i) total += sums[shares[i].device];
  printf("x.x = %g on %d GPUs\n", total, count);
  return total == 250000 ? 0 : 1;
}
