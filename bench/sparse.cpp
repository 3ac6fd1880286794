#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <cusparse.h>
#include <algorithm>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

struct Csr {
  int rows;
  std::vector<int> starts = {0}, columns = {};
  std::vector<double> values = {};
};

/// Row i has `length(i)` entries, whose columns are `column(i, j)`.
Csr build(int rows, const auto& length, const auto& column) {
  Csr csr{rows};
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < length(i); ++j) csr.columns.push_back(column(i, j));
    csr.starts.push_back(static_cast<int>(csr.columns.size()));
  }
  csr.values = randomValues<double>(std::ssize(csr.columns));
  return csr;
}

/// Some rows by plain cuSPARSE, with all of x already on the device.
class Plain {
 public:
  Plain(Device& device, cusparseHandle_t handle, const Csr& csr, Range rows, const std::vector<double>& x)
      : y(device, rows.size()), handle_(handle), x_(device, x) {
    const int first = csr.starts[rows.begin];
    const int count = csr.starts[rows.end] - first;
    std::vector<int> starts(&csr.starts[rows.begin], &csr.starts[rows.end] + 1);
    for (int& start : starts) start -= first;
    starts_ = {device, starts};
    columns_ = {device, std::span(csr.columns).subspan(first, count)};
    values_ = {device, std::span(csr.values).subspan(first, count)};
    const DeviceGuard guard(device);
    check(cusparseCreateCsr(&matrix_, rows.size(), csr.rows, count, starts_.data(), columns_.data(),
                            values_.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                            CUDA_R_64F));
    check(cusparseCreateDnVec(&in_, csr.rows, x_.data(), CUDA_R_64F));
    check(cusparseCreateDnVec(&out_, rows.size(), y.data(), CUDA_R_64F));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    workspace_ = {device, static_cast<Index>(bytes)};
    device.synchronize();
    call(cusparseSpMV_preprocess, workspace_.data());
  }
  Plain(const Plain&) = delete;
  Plain& operator=(const Plain&) = delete;
  ~Plain() {
    cusparseDestroySpMat(matrix_);
    cusparseDestroyDnVec(in_);
    cusparseDestroyDnVec(out_);
  }

  void multiply() const { call(cusparseSpMV, workspace_.data()); }
  double* x() const { return x_.data(); }

  const DeviceBuffer<double> y;

 private:
  void call(auto* function, auto* last) const {
    const double one = 1;
    const double zero = 0;
    check(function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, in_, &zero, out_, CUDA_R_64F,
                   CUSPARSE_SPMV_ALG_DEFAULT, last));
  }

  cusparseHandle_t handle_;
  DeviceBuffer<int> starts_, columns_;
  DeviceBuffer<double> values_, x_;
  DeviceBuffer<char> workspace_;
  cusparseSpMatDescr_t matrix_ = nullptr;
  cusparseDnVecDescr_t in_ = nullptr, out_ = nullptr;
};

/// Handles on the default stream, which has all of the first GPU.
struct Whole {
  Device& device;
  cusparseHandle_t sparse = nullptr;
  cublasHandle_t blas = nullptr;
};

Sample timeWaiting(const Action& action) {
  return timeInTurns(31, {[&] { action(), GpuContext::instance().synchronize(); }})[0] * 1e6;
}

void compareProducts(Bench& bench, const Whole& whole, const std::string& what, const Csr& csr) {
  GpuContext& gpus = GpuContext::instance();
  const auto values = randomValues<double>(csr.rows, 2);
  std::optional<SparseMatrix<double>> made;
  const double setUp =
      secondsOf([&] { made.emplace(csr.rows, csr.rows, csr.starts, csr.columns, csr.values); });
  SparseMatrix<double>& matrix = made.value();  // NOLINT(bugprone-unchecked-optional-access)
  SpreadArray<double> x(matrix.columnSplit());
  SpreadArray<double> y(matrix.rowSplit());
  x.scatter(values);
  const Sample ours = timeWaiting([&] { matrix.multiply(1, x, 0, y); });
  const Plain all(whole.device, whole.sparse, csr, {0, csr.rows}, values);
  bench.add({what, "us", ours, "one call on one whole GPU", timeWaiting([&] { all.multiply(); }),
             fmt::format("made in {:.2f} s", setUp)});
  verify(std::ranges::equal(y.toVector(), all.y.toVector(),
                            [](double u, double v) { return std::abs(u - v) < 1e-12; }),
         what);
  std::vector<double> back(csr.rows);
  bench.add({what + ", host vectors", "us", timeWaiting([&] { matrix.multiply(1, values, 0, back); }),
             "copy, call, copy", timeWaiting([&] {
               check(cudaMemcpy(all.x(), values.data(), all.y.bytes(), cudaMemcpyHostToDevice));
               all.multiply();
               check(cudaMemcpy(back.data(), all.y.data(), all.y.bytes(), cudaMemcpyDeviceToHost));
             })});
  if (gpus.activeGPUs().size() == 1) return;

  const Split equal = gpus.split(csr.rows, {.weights = std::vector(gpus.activeGPUs().size(), 1.0)});
  const PerDevice<Plain> parts([&](Device& device) {
    return Plain(device, device.cusparse(), csr, equal.rangeOf(device.id()), values);
  });
  bench.add({what, "us", ours, "equal rows", timeWaiting([&] {
               gpus.enqueue(equal, [&](Device& device, Range) { parts[device].multiply(); });
             })});
}

/// The calls of a step of conjugate gradients with a diagonal preconditioner. The scalars are not kept
/// between steps, so that the vectors stay bounded.
void compareSteps(Bench& bench, const Whole& whole, int n) {
  const Csr csr = build(
      n, [](int) { return 5; },
      [&](int i, int j) { return (i + n + std::array{-999, -1, 0, 1, 999}[j]) % n; });
  const auto values = randomValues<double>(n);
  SparseMatrix<double> a(n, n, csr.starts, csr.columns, csr.values);
  const auto vector = [&] {
    SpreadArray<double> made(a.rowSplit());
    made.scatter(values);
    return made;
  };
  SpreadArray<double> x = vector(), r = vector(), z = vector(), p = vector(), q = vector(),
                      diagonal = vector();
  const DeviceScalar<double> rho = dot(r, r);
  const Sample ours = timeWaiting([&] {
    a.multiply(1, p, 0, q);
    const DeviceScalar<double> alpha = dot(p, q) / rho;
    axpby(alpha, p, 1, x);
    axpby(-alpha, q, 1, r);
    keep(norm(r).value());
    multiplyElements(diagonal, r, z);
    axpby(1, z, dot(r, z) / rho, p);
  });

  const Plain plain(whole.device, whole.sparse, csr, {0, n}, values);
  const DeviceBuffer<double> px(whole.device, values), pr(whole.device, values), pz(whole.device, values),
      pd(whole.device, values);
  const Sample byHand = timeWaiting([&] {
    const double one = 1;
    double scalar = 0;
    plain.multiply();
    check(cublasDdot(whole.blas, n, plain.x(), 1, plain.y.data(), 1, &scalar));
    check(cublasDaxpy(whole.blas, n, &(scalar /= n), plain.x(), 1, px.data(), 1));
    check(cublasDaxpy(whole.blas, n, &(scalar = -scalar), plain.y.data(), 1, pr.data(), 1));
    check(cublasDnrm2(whole.blas, n, pr.data(), 1, &scalar));
    check(cublasDdgmm(whole.blas, CUBLAS_SIDE_LEFT, n, 1, pr.data(), n, pd.data(), 1, pz.data(), n));
    check(cublasDdot(whole.blas, n, pr.data(), 1, pz.data(), 1, &scalar));
    check(cublasDscal(whole.blas, n, &(scalar /= n), plain.x(), 1));
    check(cublasDaxpy(whole.blas, n, &one, pz.data(), 1, plain.x(), 1));
  });
  bench.add({fmt::format("a step of conjugate gradients, {} rows", n), "us", ours, "by hand on one whole GPU",
             byHand});
}

void measure(Bench& bench) {
  Whole whole{bench.devices({64, 32, 16, 8}).fastest()};
  whole.device.makeCurrent();
  check(cusparseCreate(&whole.sparse));
  check(cublasCreate(&whole.blas));
  constexpr int rows = 10'000'000;
  for (const bool longFirst : {true, false}) {
    const auto length = [=](int i) { return (longFirst ? i : rows - 1 - i) < rows / 10 ? 64 : 4; };
    compareProducts(bench, whole, fmt::format("10^8 non-zeros, long rows {}", longFirst ? "first" : "last"),
                    build(rows, length, [&](int i, int j) {
                      return std::clamp(i - 3 * length(i) / 2, 0, rows - 3 * length(i)) + 3 * j;
                    }));
  }
  const auto scattered = [](int i, int j) {
    return static_cast<int>((i * 2654435761LL + j * 40503LL * j) % (rows / 5));
  };
  compareProducts(bench, whole, "2 10^7 non-zeros, scattered",
                  build(rows / 5, [](int) { return 10; }, scattered));
  compareProducts(bench, whole, "2997 non-zeros",
                  build(999, [](int) { return 3; }, [](int i, int j) { return (i + 77 * j) % 999; }));
  for (const int n : {10'000, 1'000'003, rows}) compareSteps(bench, whole, n);
  check(cusparseDestroy(whole.sparse));
  check(cublasDestroy(whole.blas));
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How fast is a sparse product, and a solver's step?", measure);
}
