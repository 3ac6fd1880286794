// Two products, each split by rows over the active GPUs and checked against the host.

#include <gpuctx/gpuctx.hpp>

#include <cublas_v2.h>
#include <cusparse.h>
#include <cmath>
#include <random>

#include "cli/commands.hpp"
#include "core/reject.hpp"

namespace gpuctx::cli {
namespace {

template <class T>
using Owner = std::shared_ptr<T>;

template <class T>
Owner<T> allocate(Index count) {
  T* memory = nullptr;
  check(cudaMalloc(reinterpret_cast<void**>(&memory), count * sizeof(T)), "allocating for the demo");
  return {memory, cudaFree};
}

template <class T>
Owner<T> upload(Device& device, const T* values, Index count) {
  Owner<T> memory = allocate<T>(count);
  check(cudaMemcpyAsync(memory.get(), values, count * sizeof(T), cudaMemcpyHostToDevice, device.stream()));
  return memory;
}

template <class T>
std::vector<T> randomValues(Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random()) / static_cast<T>(1 << 30) - 1;
  return values;
}

/// A device's rows of a product, ready to multiply.
template <class T>
struct Rows {
  std::function<void()> multiply;
  Owner<T> result;
};

/// Sets up each device's rows, multiplies, and prints what each did and how far the result is from
/// `exact(row)`.
template <class T>
void show(const Split& split, const std::function<Rows<T>(Device&, Range)>& setUp,
          const std::function<double(Index)>& exact, double tolerance) {
  GpuContext& gpus = GpuContext::instance();
  const PerDevice<Rows<T>> rows([&](Device& device) { return setUp(device, split.rangeOf(device.id())); });
  const auto multiply = [&](Device& device, Range /*mine*/) { rows[device].multiply(); };
  gpus.run(split, multiply);  // uploads, and loads the kernels
  const RunReport report = gpus.timedRun(split, multiply);
  std::vector<T> result(split.range().size());
  gpus.run(split, [&](Device& device, Range mine) {
    check(cudaMemcpyAsync(&result[mine.begin], rows[device].result.get(), mine.size() * sizeof(T),
                          cudaMemcpyDeviceToHost, device.stream()));
  });

  std::size_t width = 0;
  for (const Share& share : split) width = std::max(width, gpus.device(share.device).name().size());
  fmt::print("GPU  {:<{}}  {:>7}  {:>7}  {:>8}  {:>6}{}\n", "Name", width, "TFLOP/s", "GB/s", "Rows", "Share",
             isSimulated() ? "" : "       Time");
  for (const DeviceReport& line : report.devices) {
    const Device& device = gpus.device(line.device);
    fmt::print("{:>3}  {:<{}}  {:>7.1f}  {:>7.0f}  {:>8}  {:>5.1f}%{}\n", line.device, device.name(), width,
               device.computePerf() / 1e12, device.score(Score::bandwidth) / 1e9, line.items,
               100.0 * static_cast<double>(line.items) / static_cast<double>(result.size()),
               isSimulated() ? "" : fmt::format("  {:>6.0f} us", 1e6 * line.busySeconds));
  }
  double squaredError = 0;
  double squaredSize = 0;
  for (Index row = 0; row < std::ssize(result); ++row) {
    const double expected = exact(row);
    squaredError += std::pow(result[row] - expected, 2);
    squaredSize += expected * expected;
  }
  const double error = std::sqrt(squaredError / squaredSize);
  if (!(error <= tolerance))
    detail::reject("the result is wrong: its relative error is {:.1e}, above {}", error, tolerance);
  fmt::print("Checked against the host: relative error {:.1e}\n", error);
}

/// One frame of an adaptive-optics control loop.
void denseProduct() {
  constexpr int rows = 4802;
  constexpr int columns = 19078;
  fmt::print("Control matrix, {} x {} float, by cuBLAS; rows split by memory bandwidth\n", rows, columns);
  const auto matrix = randomValues<float>(Index{rows} * columns, 1);  // row by row
  const auto slopes = randomValues<float>(columns, 2);

  const auto setUp = [&](Device& device, Range mine) {
    const auto a = upload(device, &matrix[mine.begin * columns], mine.size() * columns);
    const auto x = upload(device, slopes.data(), columns);
    const auto y = allocate<float>(mine.size());
    const auto multiply = [=, &device] {
      const float one = 1;
      const float zero = 0;
      check(cublasSgemv(device.cublas(), CUBLAS_OP_T, columns, static_cast<int>(mine.size()), &one, a.get(),
                        columns, x.get(), 1, &zero, y.get(), 1));
    };
    return Rows<float>{multiply, y};
  };
  const auto exact = [&](Index row) {
    double sum = 0;
    for (Index j = 0; j < columns; ++j) sum += static_cast<double>(matrix[row * columns + j]) * slopes[j];
    return sum;
  };
  show<float>(GpuContext::instance().split(rows, {.score = Score::bandwidth}), setUp, exact, 2e-5);
}

/// The first tenth of the rows is 16 times as long as the rest, so equal rows would not be equal work.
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

  const auto setUp = [&](Device& device, Range mine) {
    const int first = starts[mine.begin];
    const int count = starts[mine.end] - first;
    std::vector<int> local(&starts[mine.begin], &starts[mine.end] + 1);
    for (int& start : local) start -= first;
    const auto s = upload(device, local.data(), std::ssize(local));
    const auto c = upload(device, &columns[first], count);
    const auto v = upload(device, &values[first], count);
    const auto x = upload(device, vector.data(), rows);
    const auto y = allocate<double>(mine.size());
    check(cudaStreamSynchronize(device.stream()));  // `local` is about to end

    cusparseSpMatDescr_t sparse = nullptr;
    check(cusparseCreateCsr(&sparse, mine.size(), rows, count, s.get(), c.get(), v.get(), CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    const Owner<cusparseSpMatDescr> a(
        sparse, [s, c, v](cusparseSpMatDescr_t ending) { cusparseDestroySpMat(ending); });
    const auto describe = [](const Owner<double>& data, Index size) {
      cusparseDnVecDescr_t dense = nullptr;
      check(cusparseCreateDnVec(&dense, size, data.get(), CUDA_R_64F));
      return Owner<cusparseDnVecDescr>(dense,
                                       [data](cusparseDnVecDescr_t ending) { cusparseDestroyDnVec(ending); });
    };
    const auto call = [&device, a, in = describe(x, rows), out = describe(y, mine.size())](auto* function,
                                                                                           auto* last) {
      const double one = 1;
      const double zero = 0;
      check(function(device.cusparse(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a.get(), in.get(), &zero,
                     out.get(), CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last));
    };
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    return Rows<double>{[call, workspace = allocate<char>(static_cast<Index>(bytes))] {
                          call(cusparseSpMV, workspace.get());
                        },
                        y};
  };
  const auto exact = [&](Index row) {
    double sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * vector[columns[k]];
    return sum;
  };
  show<double>(GpuContext::instance().split(rows, {.runningCosts = starts, .score = Score::bandwidth}), setUp,
               exact, 1e-13);
}

}  // namespace

void demo() {
  GpuContext::instance().warmUp();
  if (isSimulated()) fmt::print("The GPUs are simulated: the results are real, and there are no times.\n\n");
  denseProduct();
  fmt::print("\n");
  sparseProduct();
  GpuContext::instance().shutdown();
}

}  // namespace gpuctx::cli
