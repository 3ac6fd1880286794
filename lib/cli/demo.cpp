// Two products with matrices that stay on the active GPUs, each checked against the host.

#include <gpuctx/linalg.hpp>

#include <chrono>
#include <cmath>
#include <random>

#include "cli/commands.hpp"
#include "core/errors.hpp"

namespace gpuctx::cli {
namespace {

template <class T>
std::vector<T> randomValues(Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random()) / static_cast<T>(1 << 30) - 1;
  return values;
}

void printShares(const Split& split, const char* items) {
  GpuContext& gpus = GpuContext::instance();
  std::size_t width = 0;
  for (const Device& device : gpus.activeDevices()) width = std::max(width, device.name().size());
  fmt::print("GPU  {:<{}}  {:>7}  {:>7}  {:>8}  {:>6}\n", "Name", width, "TFLOP/s", "GB/s", items, "Share");
  for (const Device& device : gpus.activeDevices()) {
    const Index count = split.rangeOf(device.id()).size();
    fmt::print("{:>3}  {:<{}}  {:>7.1f}  {:>7.0f}  {:>8}  {:>5.1f}%\n", device.id(), device.name(), width,
               device.computePerf() / 1e12, device.score(Score::bandwidth) / 1e9, count,
               100.0 * static_cast<double>(count) / static_cast<double>(split.range().size()));
  }
}

void runAndTime(const std::function<void()>& product) {
  product();
  GpuContext::instance().synchronize();
  if (isSimulated()) return;
  constexpr int repeats = 100;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) product();
  GpuContext::instance().synchronize();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  fmt::print("One product takes {:.0f} us\n", time.count() / repeats);
}

template <class T>
void verify(const std::vector<T>& result, const std::function<double(Index)>& exact, double tolerance) {
  double squaredError = 0;
  double squaredNorm = 0;
  for (Index row = 0; row < std::ssize(result); ++row) {
    const double expected = exact(row);
    squaredError += std::pow(result[row] - expected, 2);
    squaredNorm += expected * expected;
  }
  const double error = std::sqrt(squaredError / squaredNorm);
  if (!(error <= tolerance))
    detail::throwInvalid("the result is wrong: its relative error is {:.1e}, above {}", error, tolerance);
  fmt::print("Checked against the host: relative error {:.1e}\n", error);
}

/// Computes one frame of an adaptive-optics control loop.
void denseProduct() {
  constexpr Index rows = 4802;
  constexpr Index columns = 19078;
  fmt::print("Control matrix, {} x {} float, by cuBLAS; split {}\n", rows, columns,
             isSimulated() ? "by memory bandwidth" : "as measured");
  const auto values = randomValues<float>(rows * columns, 1);
  const auto x = randomValues<float>(columns, 2);
  std::optional<DenseLayout> layout;
  if (isSimulated()) layout = {Cut::rows, GpuContext::instance().split(rows, {.score = Score::bandwidth})};
  DenseMatrix matrix(rows, columns, values.data(), rows, layout);
  printShares(matrix.layout().split, matrix.layout().cut == Cut::rows ? "Rows" : "Columns");

  std::vector<float> y(rows);
  runAndTime([&] { matrix.multiply(1, x, 0, y); });
  std::vector<double> exact(rows);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rows; ++i) exact[i] += static_cast<double>(values[i + j * rows]) * x[j];
  }
  verify(y, [&](Index row) { return exact[row]; }, 2e-5);
}

/// The first tenth of the rows have 16 times as many non-zeros as the others, so equal row counts are unequal
/// work.
void sparseProduct() {
  constexpr int rows = 2'000'000;
  std::vector<int> starts{0};
  std::vector<int> columns;
  for (int row = 0; row < rows; ++row) {
    const int length = row < rows / 10 ? 64 : 4;
    for (int k = 0; k < length; ++k) columns.push_back(std::min(row, rows - 3 * length) + 3 * k);
    starts.push_back(static_cast<int>(columns.size()));
  }
  fmt::print(
      "Sparse matrix, {} rows, {} non-zeros, double, by cuSPARSE; rows split by non-zeros and bandwidth\n",
      rows, columns.size());
  const auto values = randomValues<double>(std::ssize(columns), 3);
  const auto vector = randomValues<double>(rows, 4);
  SparseOptions options;  // Without weights, a matrix this small would use only one device.
  for (const Device& device : GpuContext::instance().activeDevices())
    options.weights.push_back(device.score(Score::bandwidth));
  SparseMatrix<double> matrix(rows, rows, starts, columns, values, options);
  printShares(matrix.rowSplit(), "Rows");

  SpreadArray<double> x(matrix.columnSplit());
  SpreadArray<double> y(matrix.rowSplit());
  x.scatter(vector);
  runAndTime([&] { matrix.multiply(1, x, 0, y); });
  const auto exact = [&](Index row) {
    double sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * vector[columns[k]];
    return sum;
  };
  verify(y.toVector(), exact, 1e-13);
}

}  // namespace

void demo() {
  GpuContext::instance().warmUp();
  if (isUsingContexts())
    fmt::print(
        "The GPUs are contexts that share one real GPU, so the times are not those of a real node.\n\n");
  if (isSimulated()) fmt::print("The GPUs are simulated: the results are real, but nothing is timed.\n\n");
  denseProduct();
  fmt::print("\n");
  sparseProduct();
  GpuContext::instance().shutdown();
}

}  // namespace gpuctx::cli
