/* The least that a program does to list the GPUs. */

#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return 1;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    struct cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, ordinal) != cudaSuccess) return 1;
    puts(properties.name);
  }
  return 0;
}
