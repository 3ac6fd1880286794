#include <numeric>

#include "support/linalg.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

template <class I>
struct Pattern {
  /// `columnsOf(row)` gives a row's columns.
  Pattern(Index rowCount, Index columnCount, const std::function<std::vector<Index>(Index)>& columnsOf)
      : rows(rowCount), columns(columnCount) {
    for (Index row = 0; row < rows; ++row) {
      for (const Index column : columnsOf(row)) indices.push_back(static_cast<I>(column));
      starts.push_back(static_cast<I>(indices.size()));
      longest = std::max<Index>(longest, starts[row + 1] - starts[row]);
    }
  }

  Index rows, columns, longest = 0;
  std::vector<I> starts{0}, indices;
};

template <class T, class I>
void checkSparse(const Pattern<I>& pattern) {
  const auto values = randomValues<T>(std::ssize(pattern.indices));
  SparseMatrix<T> matrix(pattern.rows, pattern.columns, pattern.starts, pattern.indices, values,
                         {equalWeights()});
  INFO(pattern.rows << " x " << pattern.columns << " by " << matrix.rowSplit());
  checkProducts<T>(
      matrix,
      [&](const Exacts& x) {
        Exacts y(pattern.rows);
        for (Index row = 0; row < pattern.rows; ++row) {
          for (I at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at)
            y[row] += Exact(values[at]) * x[pattern.indices[at]];
        }
        return y;
      },
      pattern.longest);
}

std::vector<Index> tridiagonal(Index row, Index size) {
  return {(row + size - 1) % size, row, (row + 1) % size};
}

}  // namespace

SCALAR_TEST_CASE("a sparse matrix is right with empty rows, one huge row, any order and any shape",
                 "[any][peers]") {
  allGpus();
  std::minstd_rand random(sizeof(TestType));
  for (const auto& shape :
       {std::pair<Index, Index>{0, 3}, {3, 0}, {1, 1}, {2, 3}, {3000, 17}, {40, 5000}, {2500, 2500}}) {
    const Index rows = shape.first;
    const Index columns = shape.second;
    const auto columnsOf = [&](Index row) {
      if (columns == 0) return std::vector<Index>();
      std::vector<Index> list(row == rows / 2 ? 3000 : random() % 3 * random() % 4);
      for (Index& column : list) column = static_cast<Index>(random()) % columns;
      return list;
    };
    rows % 2 == 0 ? checkSparse<TestType>(Pattern<int>(rows, columns, columnsOf))
                  : checkSparse<TestType>(Pattern<std::int64_t>(rows, columns, columnsOf));
  }
  checkSparse<TestType>(Pattern<int>(50, 50, [](Index) { return std::vector<Index>(); }));
  CHECK(currentContext() == nullptr);
}

TEST_CASE("a long banded matrix is right at both ends of each share", "[any][peers]") {
  GpuContext& gpus = allGpus(2);
  gpus.setActiveGPUs({0, gpus.deviceCount() - 1});
  checkSparse<double>(
      Pattern<std::int64_t>(300'000, 300'000, [](Index row) { return tridiagonal(row, 300'000); }));
}

TEST_CASE("a sparse matrix names what is wrong with its arrays", "[any]") {
  GpuContext& gpus = allGpus();
  using Ints = std::vector<int>;
  const std::vector values{1.0, 2.0};
  const auto make = [&](const Ints& starts, const Ints& columns) {
    return SparseMatrix<double>(2, 2, starts, columns, values);
  };
  CHECK_REJECTED("rowPointers has 2 entries", make({0, 2}, {0, 1}));
  CHECK_REJECTED("rowPointers[0] is 1", make({1, 2, 3}, {1, 2}));
  CHECK_REJECTED("rowPointers[2] is 2, but must not be less", make({0, 3, 2}, {0, 1}));
  CHECK_REJECTED("columnIndices has 3 entries", make({0, 1, 2}, {0, 1, 1}));
  CHECK_REJECTED("values has 2 entries", make({0, 1, 3}, {0, 1, 1}));
  CHECK_REJECTED("columnIndices[1] is 2, but the matrix has 2 columns", make({0, 1, 2}, {0, 2}));
  CHECK_REJECTED("columnIndices[0] is -1", make({0, 1, 2}, {-1, 0}));

  SparseMatrix<double> matrix = make({0, 1, 2}, {1, 0});
  SpreadArray<double> x(matrix.columnSplit());
  SpreadArray<double> longer(gpus.split(3));
  CHECK_REJECTED("x has a different split", matrix.multiply(1, longer, 0, x));
  CHECK_REJECTED("same array", matrix.multiply(1, x, 0, x));
}

TEST_CASE("rows are split by their non-zeros, and a device receives only what it reads", "[simulated]") {
  if (passesAlone({"--gpus", "4"})) return;
  allGpus();
  const Pattern<int> uneven(1000, 1000, [](Index row) {
    std::vector<Index> columns(row < 100 ? 900 : 0);
    std::ranges::iota(columns, 0);
    return columns;
  });
  CHECK(SparseMatrix<float>(1000, 1000, uneven.starts, uneven.indices, std::vector<float>(90'000),
                            {equalWeights()})
            .rowSplit()[0]
            .range.size() < 27);

  // Each device reads its neighbours' nearest values, and two that lie far apart in the first share.
  const Pattern<int> pattern(1000, 1000, [](Index row) {
    return row % 250 == 100 ? std::vector<Index>{10, 200, row} : tridiagonal(row, 1000);
  });
  SparseMatrix<double> matrix(1000, 1000, pattern.starts, pattern.indices, std::vector(3000, 1.0),
                              {equalWeights()});
  SpreadArray<double> x(matrix.columnSplit());
  SpreadArray<double> y(matrix.rowSplit());
  matrix.multiply(1, x, 0, y);
  CHECK(countDuring("bytes-from-peers", [&] { matrix.multiply(1, x, 0, y); }) ==
        (4 * 2 + 3 * 2) * sizeof(double));
  CHECK(countDuring("wait", [&] { matrix.multiply(1, x, 0, y); }) == 0);
}

TEST_CASE("a sparse matrix uses the fastest devices, and only those that make it faster", "[simulated]") {
  if (passesAlone({"--gpus", "t4,gtx1080,t4,t4"})) return;
  allGpus();
  const auto holders = [](Index rows) {
    std::vector<int> starts(rows + 1);
    std::ranges::iota(starts, 0);
    const SparseMatrix<double> matrix(rows, rows, starts, std::span(starts).first(rows),
                                      std::vector(rows, 1.0));
    std::vector<int> ids;
    for (const Share& share : matrix.rowSplit()) {
      if (!share.range.empty()) ids.push_back(share.device);
    }
    return ids;
  };
  CHECK(holders(1000) == std::vector{1});
  CHECK(holders(1'000'000) == std::vector{0, 1});
}

TEST_CASE("a sparse product has finished with pinned vectors on return, even if they overlap",
          "[any][peers]") {
  allGpus();
  const Pattern<int> pattern(100, 100, [](Index row) { return std::vector{row}; });
  SparseMatrix<double> matrix(100, 100, pattern.starts, pattern.indices, std::vector(100, 3.0),
                              {equalWeights()});
  const PinnedBuffer<double> both(150);
  std::ranges::fill(both, 1);
  matrix.multiply(1, std::span(both).subspan(50), 2, std::span(both).first(100));
  CHECK(std::ranges::count(both, 5) == 100);
}
