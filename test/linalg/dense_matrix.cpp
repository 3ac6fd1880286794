#include "support/linalg.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

template <class T>
void checkDense(DenseMatrix<T>& matrix, const std::vector<T>& a, Index lda) {
  INFO(matrix.rows() << " x " << matrix.columns() << " by " << matrix.layout());
  checkProducts<T>(
      matrix,
      [&](const Exacts& x) {
        Exacts y(matrix.rows());
        for (Index j = 0; j < matrix.columns(); ++j) {
          for (Index i = 0; i < matrix.rows(); ++i) y[i] += Exact(a[i + j * lda]) * x[j];
        }
        return y;
      },
      matrix.columns());
}

}  // namespace

SCALAR_TEST_CASE("a dense matrix is right in every layout, and after an update", "[any][peers]") {
  allGpus();
  std::minstd_rand random(sizeof(TestType));
  for (int round = 0; round < 8; ++round) {
    const Index rows = 1 + static_cast<Index>(random() % (round == 5 ? 3 : 700));
    const Index columns = round == 6 ? rows : 1 + static_cast<Index>(random() % (round == 4 ? 3 : 90));
    const Index lda = rows + round % 3;
    auto a = randomValues<TestType>(lda * columns, 1);
    const bool byRows = round % 2 == 0;
    DenseMatrix matrix(
        rows, columns, a.data(), lda,
        DenseLayout{byRows ? Cut::rows : Cut::columns, randomSplit({0, byRows ? rows : columns}, random),
                    round % 4 > 1, round > 3});
    checkDense(matrix, a, lda);

    const Range down{rows / 3, rows};
    const Range across{columns / 4, columns / 2 + 1};
    for (Index j = across.begin; j < across.end; ++j)
      std::fill_n(&a[down.begin + j * lda], down.size(), TestType(j % 2));
    matrix.update(down, across, &a[down.begin + across.begin * lda], lda);
    checkDense(matrix, a, lda);
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("a dense matrix finds a layout, which can be given again and outlives a shutdown", "[any]") {
  GpuContext& gpus = allGpus();
  const auto a = randomValues<float>(Index{300} * 200);
  DenseMatrix matrix(300, 200, a.data(), 300);
  checkDense(matrix, a, 300);
  DenseLayout layout = matrix.layout();
  layout.graph = true;
  DenseMatrix again(300, 200, a.data(), 300, layout);
  CHECK(again.rowSplit() == matrix.rowSplit());
  checkDense(again, a, 300);
  gpus.setActiveGPUs(1);
  gpus.shutdown();
  checkDense(again, a, 300);
}

TEST_CASE("a pinned x is read afresh in each product, at any address", "[any]") {
  GpuContext& gpus = allGpus();
  constexpr Index columns = 5000;
  const std::vector a(3 * columns, 1.0);
  const PinnedBuffer<double> frames(2 * columns);
  std::vector<double> y(3);
  for (const bool graph : {false, true}) {
    DenseMatrix matrix(3, columns, a.data(), 3, DenseLayout{Cut::columns, gpus.split(columns), false, graph});
    for (int frame = 0; frame < 4; ++frame) {
      const std::span x(&frames[frame % 2 * columns], columns);
      std::ranges::fill(x, frame + 1);
      matrix.multiply(1, x, 0, y);
      CHECK(y == std::vector(3, (frame + 1.0) * columns));
    }
  }
}

TEST_CASE("a dense matrix may have no rows or no columns", "[any]") {
  allGpus();
  for (const auto& [rows, columns] : {std::pair<Index, Index>{0, 5}, {5, 0}, {0, 0}}) {
    DenseMatrix<double> matrix(rows, columns, nullptr, 5);
    checkDense(matrix, {}, 5);
  }
}

TEST_CASE("a dense matrix names a bad argument, and writes nothing", "[any]") {
  GpuContext& gpus = allGpus();
  const std::vector a(12, 1.0);
  const DenseLayout layout{Cut::rows, gpus.split(3)};
  CHECK_REJECTED("lda is 2", DenseMatrix(3, 4, a.data(), 2));
  CHECK_REJECTED("columns is -4", DenseMatrix(3, -4, a.data(), 3));
  CHECK_REJECTED("covers [0, 3), but the matrix has 4 rows", DenseMatrix(4, 3, a.data(), 4, layout));
  DenseMatrix matrix(3, 4, a.data(), 3, layout);
  std::vector y(3, 7.0);
  CHECK_REJECTED("x has 12 elements, but the matrix has 4 columns", matrix.multiply(1, a, 0, y));
  CHECK_REJECTED("x is in a GPU's memory",
                 matrix.multiply(1, DeviceBuffer<double>(gpus.device(0), 4).span(), 0, y));
  CHECK_REJECTED("rows [1, 4)", matrix.update({1, 4}, {0, 1}, a.data(), 3));
  SpreadArray<double> x(matrix.columnSplit());
  CHECK_REJECTED("y has a different split", matrix.multiply(1, x, 0, x));
  CHECK(y == std::vector(3, 7.0));
  checkDense(matrix, a, 3);
}

TEST_CASE("a dense product allocates nothing after the first", "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  const auto a = randomValues<float>(100);
  std::vector<float> y(10);
  for (const bool graph : {false, true}) {
    setFaults("");
    DenseMatrix matrix(10, 10, a.data(), 10, DenseLayout{Cut::columns, gpus.split(10), false, graph});
    matrix.multiply(1, y, 0, y);
    setFaults(
        "fail:0:cudaMallocFromPoolAsync,fail:0:cudaHostAlloc,fail:0:cudaHostRegister,fail:0:"
        "cudaEventCreateWithFlags");
    CHECK_NOTHROW(matrix.multiply(1, y, 0, y));
  }
}

SCALAR_TEST_CASE("a long pinned y is right, even if x is part of it", "[any][peers]") {
  GpuContext& gpus = allGpus();
  constexpr Index rows = 20'001;
  constexpr Index columns = 3;
  const auto a = randomValues<TestType>(rows * columns);
  const auto before = randomValues<TestType>(rows, 2);
  const PinnedBuffer<TestType> y(rows);
  for (const bool transposed : {false, true}) {
    DenseMatrix matrix(rows, columns, a.data(), rows,
                       DenseLayout{Cut::rows, gpus.split(rows), transposed, true});
    for (const TestType* x : {before.data(), static_cast<const TestType*>(y.data())}) {
      const auto alpha = factor<TestType>(-0.5);
      const TestType beta = x == y.data() || transposed ? factor<TestType>(0.75) : TestType(0);
      Exacts expected(rows);
      for (Index i = 0; i < rows; ++i) {
        expected[i] = Exact(beta) * Exact(before[i]);
        for (Index j = 0; j < columns; ++j)
          expected[i] += Exact(alpha) * Exact(a[i + j * rows]) * Exact(before[j]);
        y[i] = beta == TestType(0) ? notANumber<TestType> : before[i];
      }
      matrix.multiply(alpha, std::span(x, columns), beta, y);
      CHECK(isClose(std::vector(y.begin(), y.end()), expected, columns));
    }
  }
}
