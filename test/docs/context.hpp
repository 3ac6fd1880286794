#pragma once

// What the snippets of each page take for granted. They are compiled, and never linked.

#include <gpuctx/gpuctx.h>
#include <gpuctx/gpuctx.hpp>
#include <gpuctx/jit.hpp>
#include <gpuctx/linalg.hpp>
#include <gpuctx/mpi.hpp>

#include <cublas_v2.h>
#include <iostream>

using namespace gpuctx;

extern GpuContext& gpus;
extern Device& device;
extern Split split;
extern int n, rows, columns, steps;
extern bool again;
void body(Device&, Range);

namespace dataPage {
extern int width, height, pixels, sources;
extern std::vector<float> values, result, x, pairs, y;
extern std::vector<double> image;
void update(Device&, Range, double*);
void addLight(Device&, Range, float*);
__global__ void combine(Index, const float*, const float*, float*);
}  // namespace dataPage

namespace devicesPage {
extern double alpha, *x;
extern int size;
struct Plan {
  Plan(int, cudaStream_t);
  void execute(Range);
};
}  // namespace devicesPage

namespace kernelsPage {
extern jit::Module module;
extern SpreadArray<float> image;
extern std::vector<float> weights;
}  // namespace kernelsPage

namespace linalgPage {
extern int m, k, lda, ldb, ldc, ld;
extern double *a, *b, *c, tolerance;
extern float gain, leak, *reconstructor;
extern std::vector<float> slopes, commands;
extern std::vector<int> rowPointers, columnIndices;
extern std::vector<double> values;
extern SparseMatrix<double> matrix;
extern SpreadArray<double> p, q, r, x;
extern DeviceScalar<double> rho;
}  // namespace linalgPage

namespace mpiPage {
using namespace dataPage;
extern mpi::Cluster cluster;
}  // namespace mpiPage

namespace runningPage {
extern float* image;
__global__ void render(Index, float*);
void moveMyData(const Split&);
}  // namespace runningPage

namespace splittingPage {
extern int frames;
extern std::size_t frameBytes;
extern std::vector<int> rowPointers;
}  // namespace splittingPage

namespace switchingPage {
extern Device& other;
extern cudaDeviceProp p;
extern int id, count;
extern const char* name;
extern gpuctxLimits limits;
extern const cudaDeviceProp* properties;
extern std::size_t freeBytes, totalBytes;
extern CUcontext context;
}  // namespace switchingPage

namespace testingPage {
extern SpreadArray<float> x;
}
