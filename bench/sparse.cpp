#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <cusparse.h>
#include <algorithm>
#include <numeric>

#include "support/graph.hpp"
#include "support/sparse_kernels.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

struct Csr {
  int rows;
  std::vector<int> starts = {0}, columns = {};
  std::vector<double> values = {};
};

/// Row i has `length(i)` random entries, whose columns are `column(i, j)`.
Csr randomMatrix(int rows, const auto& length, const auto& column) {
  Csr csr{rows};
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < length(i); ++j) csr.columns.push_back(column(i, j));
    csr.starts.push_back(static_cast<int>(csr.columns.size()));
  }
  csr.values = randomValues<double>(std::ssize(csr.columns));
  return csr;
}

constexpr double poissonDiagonal = 4;

/// The five-point Laplacian on a square grid.
Csr poissonMatrix(int side) {
  Csr csr{side * side};
  for (int i = 0; i < csr.rows; ++i) {
    for (const int j : {i - side, i % side > 0 ? i - 1 : -1, i, (i + 1) % side > 0 ? i + 1 : -1, i + side}) {
      if (j < 0 || j >= csr.rows) continue;
      csr.columns.push_back(j);
      csr.values.push_back(j == i ? poissonDiagonal : -1);
    }
    csr.starts.push_back(static_cast<int>(csr.columns.size()));
  }
  return csr;
}

/// Without weights, a small matrix would use only the fastest device.
SparseMatrix<double> onAllDevices(const Csr& csr) {
  SparseOptions options;
  for (const Device& device : GpuContext::instance().activeDevices())
    options.weights.push_back(device.score(Score::bandwidth));
  SparseMatrix<double> matrix(csr.rows, csr.rows, csr.starts, csr.columns, csr.values, options);
  verify(!std::ranges::any_of(matrix.rowSplit(), &Range::empty, &Share::range), "a device has no rows");
  return matrix;
}

/// The peers' stream and handles. They use all SMs of the GPU, even if `device` is a slice of it.
struct WholeGpu {
  explicit WholeGpu(Device& owner) : device(owner) {
    device.makeCurrent();
    check(cudaDeviceGetAttribute(&smCount, cudaDevAttrMultiProcessorCount, device.ordinal()));
    check(cudaStreamCreate(&stream));
    check(cusparseCreate(&sparse));
    check(cusparseSetStream(sparse, stream));
    check(cublasCreate(&blas));
    check(cublasSetStream(blas, stream));
  }
  WholeGpu(const WholeGpu&) = delete;
  WholeGpu& operator=(const WholeGpu&) = delete;
  ~WholeGpu() {
    cublasDestroy(blas);
    cusparseDestroy(sparse);
    cudaStreamDestroy(stream);
  }

  void wait() const { check(cudaStreamSynchronize(stream)); }

  Device& device;
  int smCount = 0;
  cudaStream_t stream = nullptr;
  cusparseHandle_t sparse = nullptr;
  cublasHandle_t blas = nullptr;
};

/// A matrix on one GPU, with the vectors of y = A x.
class PeerMatrix {
 public:
  PeerMatrix(const WholeGpu& gpu, const Csr& csr, const std::vector<double>& firstX)
      : x(gpu.device, firstX),
        y(gpu.device, csr.rows),
        gpu_(gpu),
        starts_(gpu.device, csr.starts),
        columns_(gpu.device, csr.columns),
        values_(gpu.device, csr.values) {
    check(cusparseCreateCsr(&matrix_, csr.rows, csr.rows, values_.size(), starts_.data(), columns_.data(),
                            values_.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                            CUDA_R_64F));
    check(cusparseCreateDnVec(&in_, csr.rows, x.data(), CUDA_R_64F));
    check(cusparseCreateDnVec(&out_, csr.rows, y.data(), CUDA_R_64F));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    workspace_ = {gpu.device, static_cast<Index>(bytes)};
    std::vector<int> firstRows{0};
    for (int row = 0; row < csr.rows; ++row) {
      if (csr.starts[row + 1] - csr.starts[firstRows.back()] > maxEntriesPerBlock) firstRows.push_back(row);
    }
    firstRows.push_back(csr.rows);
    firstRows_ = {gpu.device, firstRows};
    gpu.device.synchronize();
    call(cusparseSpMV_preprocess, workspace_.data());
  }
  PeerMatrix(const PeerMatrix&) = delete;
  PeerMatrix& operator=(const PeerMatrix&) = delete;
  ~PeerMatrix() {
    cusparseDestroySpMat(matrix_);
    cusparseDestroyDnVec(in_);
    cusparseDestroyDnVec(out_);
  }

  CsrView view() const {
    return {static_cast<int>(y.size()), starts_.data(), columns_.data(), values_.data()};
  }
  void multiplyByCusparse() const { call(cusparseSpMV, workspace_.data()); }
  void multiplyByKernel() const {
    launchCsrStream(view(), static_cast<int>(firstRows_.size() - 1), firstRows_.data(), x.data(), y.data(),
                    gpu_.stream);
  }

  const DeviceBuffer<double> x, y;

 private:
  void call(auto* function, auto* last) const {
    const double one = 1;
    const double zero = 0;
    check(function(gpu_.sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, in_, &zero, out_, CUDA_R_64F,
                   CUSPARSE_SPMV_ALG_DEFAULT, last));
  }

  const WholeGpu& gpu_;
  DeviceBuffer<int> starts_, columns_;
  DeviceBuffer<double> values_;
  DeviceBuffer<int> firstRows_;
  DeviceBuffer<char> workspace_;
  cusparseSpMatDescr_t matrix_ = nullptr;
  cusparseDnVecDescr_t in_ = nullptr, out_ = nullptr;
};

Sample microsecondsOf(const Action& action) { return timeInTurns(31, {action})[0] * 1e6; }

void compareProducts(Bench& bench, const WholeGpu& gpu, const std::string& what, const Csr& csr) {
  const auto values = randomValues<double>(csr.rows, 2);
  std::optional<SparseMatrix<double>> created;
  const double setUp = secondsOf([&] { created.emplace(onAllDevices(csr)); });
  SparseMatrix<double>& matrix = created.value();  // NOLINT(bugprone-unchecked-optional-access)
  SpreadArray<double> x(matrix.columnSplit());
  SpreadArray<double> y(matrix.rowSplit());
  x.scatter(values);
  const Sample ours = microsecondsOf([&] {
    matrix.multiply(1, x, 0, y);
    GpuContext::instance().synchronize();
  });

  const PeerMatrix peer(gpu, csr, values);
  const auto verifyPeer = [&](const std::vector<double>& result) {
    verify(std::ranges::equal(result, peer.y.toVector(),
                              [](double u, double v) { return std::abs(u - v) < 1e-12; }),
           what);
  };
  const auto compare = [&](const char* peerName, const Action& multiply) {
    check(cudaMemsetAsync(peer.y.data(), 0, peer.y.bytes(), gpu.stream));
    bench.add({what, "us", ours, peerName, microsecondsOf([&] { multiply(), gpu.wait(); }),
               fmt::format("created in {:.2f} s", setUp)});
    verifyPeer(y.toVector());
  };
  compare("cuSPARSE on one whole GPU", [&] { peer.multiplyByCusparse(); });
  compare("a CSR-stream kernel on one whole GPU", [&] { peer.multiplyByKernel(); });

  std::vector<double> result(csr.rows);
  const PinnedBuffer<double> pinned(csr.rows);
  const PinnedBuffer<double> pinnedResult(csr.rows);
  std::ranges::copy(values, pinned.begin());
  bench.add(
      {what + ", pageable vectors", "us", microsecondsOf([&] { matrix.multiply(1, values, 0, result); }),
       "cuSPARSE on one whole GPU, with pinned vectors", microsecondsOf([&] {
         check(cudaMemcpyAsync(peer.x.data(), pinned.data(), pinned.bytes(), cudaMemcpyDefault, gpu.stream));
         peer.multiplyByCusparse();
         check(cudaMemcpyAsync(pinnedResult.data(), peer.y.data(), pinned.bytes(), cudaMemcpyDefault,
                               gpu.stream));
         gpu.wait();
       })});
  verifyPeer(result);
}

/// The time of a step of conjugate gradients with a diagonal preconditioner, and the residual after the last.
struct SolverRun {
  Sample microseconds;
  double residual = 0;
};

/// `step` returns the norm of the residual, as a solver that tests for convergence needs it.
SolverRun runSteps(const std::function<double()>& step) {
  SolverRun run;
  run.microseconds = microsecondsOf([&] { run.residual = step(); });
  return run;
}

SolverRun solveByGpuctx(const Csr& csr, const std::vector<double>& b) {
  SparseMatrix<double> a = onAllDevices(csr);
  const Split& split = a.rowSplit();
  SpreadArray<double> x(split), r(split), z(split), p(split), q(split), inverseDiagonal(split);
  r.scatter(b);
  inverseDiagonal.scatter(std::vector(b.size(), 1 / poissonDiagonal));
  DeviceScalar<double> rho = 1;
  return runSteps([&] {
    multiplyElements(inverseDiagonal, r, z);
    const DeviceScalar<double> next = dot(r, z);
    axpby(1, z, next / rho, p);
    rho = next;
    a.multiply(1, p, 0, q);
    const DeviceScalar<double> alpha = rho / dot(p, q);
    axpby(alpha, p, 1, x);
    axpby(-alpha, q, 1, r);
    return norm(r).value();
  });
}

SolverRun solveByLibraries(const WholeGpu& gpu, const Csr& csr, const std::vector<double>& b) {
  const int n = csr.rows;
  const std::vector zeros(n, 0.0);
  const PeerMatrix a(gpu, csr, zeros);
  const DeviceBuffer<double> x(gpu.device, zeros), r(gpu.device, b), z(gpu.device, n);
  const DeviceBuffer<double> inverseDiagonal(gpu.device, std::vector(n, 1 / poissonDiagonal));
  double* const p = a.x.data();
  double* const q = a.y.data();
  gpu.device.synchronize();
  const auto dotProduct = [&](const double* u, const double* v) {
    double result = 0;
    check(cublasDdot(gpu.blas, n, u, 1, v, 1, &result));
    return result;
  };
  const auto axpy = [&](double factor, const double* u, double* v) {
    check(cublasDaxpy(gpu.blas, n, &factor, u, 1, v, 1));
  };
  double rho = 1;
  return runSteps([&] {
    check(cublasDdgmm(gpu.blas, CUBLAS_SIDE_LEFT, n, 1, r.data(), n, inverseDiagonal.data(), 1, z.data(), n));
    const double next = dotProduct(r.data(), z.data());
    const double beta = next / rho;
    check(cublasDscal(gpu.blas, n, &beta, p, 1));
    axpy(1, z.data(), p);
    rho = next;
    a.multiplyByCusparse();
    const double alpha = rho / dotProduct(p, q);
    axpy(alpha, p, x.data());
    axpy(-alpha, q, r.data());
    return std::sqrt(dotProduct(r.data(), r.data()));
  });
}

SolverRun solveByFusedKernels(const WholeGpu& gpu, const Csr& csr, const std::vector<double>& b) {
  constexpr int blocksPerSm = 6;  // as many as an H100's registers allow at once
  const int blocks = std::min((csr.rows + sparseBlockSize - 1) / sparseBlockSize, blocksPerSm * gpu.smCount);
  std::vector<double> firstZ = b;
  for (double& value : firstZ) value /= poissonDiagonal;
  std::vector firstRzTerms(blocks, 0.0);
  firstRzTerms[0] = std::inner_product(b.begin(), b.end(), firstZ.begin(), 0.0);

  const std::vector zeros(b.size(), 0.0);
  Device& device = gpu.device;
  const PeerMatrix a(gpu, csr, zeros);
  const DeviceBuffer<double> x(device, zeros), r(device, b), z(device, firstZ), q(device, zeros);
  const DeviceBuffer<double> inverseDiagonal(device, std::vector(b.size(), 1 / poissonDiagonal));
  const DeviceBuffer<double> rho(device, std::vector{1.0, 1.0}), pqTerms(device, blocks),
      rzTerms(device, firstRzTerms);
  const PinnedBuffer<double> rrTerms(blocks);
  SolverState state{.a = a.view(),
                    .inverseDiagonal = inverseDiagonal.data(),
                    .x = x.data(),
                    .r = r.data(),
                    .z = z.data(),
                    .p = a.x.data(),
                    .q = q.data(),
                    .rho = rho.data(),
                    .blocks = blocks,
                    .pqTerms = pqTerms.data(),
                    .rzTerms = rzTerms.data(),
                    .rrTerms = nullptr};
  check(cudaHostGetDevicePointer(&state.rrTerms, rrTerms.data(), 0));
  check(cudaDeviceSynchronize());
  const Graph step(gpu.stream, [&] { launchFusedStep(state, gpu.stream); });
  return runSteps([&] {
    step.launchAndWait();
    return std::sqrt(std::reduce(rrTerms.begin(), rrTerms.end()));
  });
}

void compareSteps(Bench& bench, const WholeGpu& gpu, int side) {
  const Csr csr = poissonMatrix(side);
  const auto b = randomValues<double>(csr.rows);
  const SolverRun ours = solveByGpuctx(csr, b);
  const auto add = [&](const char* peerName, const SolverRun& peer) {
    bench.add({fmt::format("a step of conjugate gradients, {} x {} grid", side, side), "us",
               ours.microseconds, peerName, peer.microseconds});
    verify(std::abs(ours.residual - peer.residual) <= 1e-6 * peer.residual, "the residual");
  };
  add("cuSPARSE and cuBLAS on one whole GPU", solveByLibraries(gpu, csr, b));
  add("two fused kernels as a graph on one whole GPU", solveByFusedKernels(gpu, csr, b));
}

void measure(Bench& bench) {
  const WholeGpu gpu(bench.devices({64, 32, 16, 8}).fastest());
  constexpr int rows = 10'000'000;
  constexpr auto length = [](int i) { return i >= rows - rows / 10 ? 64 : 4; };
  const auto banded = [&](int i, int j) {
    return std::clamp(i - 3 * length(i) / 2, 0, rows - 3 * length(i)) + 3 * j;
  };
  compareProducts(bench, gpu, "1e8 non-zeros, banded", randomMatrix(rows, length, banded));
  const auto scattered = [](int i, int j) {
    return static_cast<int>((i * 2654435761LL + j * 40503LL * j) % (rows / 5));
  };
  compareProducts(bench, gpu, "2e7 non-zeros, scattered",
                  randomMatrix(rows / 5, [](int) { return 10; }, scattered));
  for (const int side : {100, 1000, 3162}) compareSteps(bench, gpu, side);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How fast are a sparse product and a solver's step on all devices?",
                     measure);
}
