#include "linalg/sparse/partitioned_rows.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/bytes.hpp"
#include "core/tuning.hpp"
#include "linalg/sparse/column_set.hpp"

namespace gpuctx::detail {
namespace {

/// The host threads process the rows in bands of this many.
constexpr Index bandRows = 1024;

class RowPartitioner {
 public:
  RowPartitioner(const CsrArgument& matrix, Range rows, Range localColumns, HostThreadPool& threads)
      : matrix_(matrix),
        rows_(rows),
        localColumns_(localColumns),
        threads_(threads),
        needed_(matrix.columns),
        offDiagonalBefore_(divideUp(rows.size(), bandRows) + 1) {
    forEach(allBands(), [&](Index band) {
      Index offDiagonal = 0;
      const Range entries = entriesOf({band, band + 1});
      for (Index entry = entries.begin; entry < entries.end; ++entry) {
        const Index column = matrix.column(entry);
        if (localColumns_.contains(column)) continue;
        needed_.insert(column);
        ++offDiagonal;
      }
      offDiagonalBefore_[band + 1] = offDiagonal;
    });
    std::partial_sum(offDiagonalBefore_.begin(), offDiagonalBefore_.end(), offDiagonalBefore_.begin());
  }

  PartitionedRows run(const Split& columnSplit) {
    PartitionedRows result{extract(allBands(), false, localColumns_.size()), {}, remoteRanges(columnSplit)};
    needed_.count();
    for (const Range& bands : offDiagonalBands())
      result.offDiagonal.push_back(extract(bands, true, needed_.rank(matrix_.columns)));
    return result;
  }

 private:
  Range allBands() const { return {0, std::ssize(offDiagonalBefore_) - 1}; }
  Range rowsOf(Range bands) const {
    return {std::min(rows_.end, rows_.begin + bands.begin * bandRows),
            std::min(rows_.end, rows_.begin + bands.end * bandRows)};
  }
  Range entriesOf(Range bands) const {
    return {matrix_.start(rowsOf(bands).begin), matrix_.start(rowsOf(bands).end)};
  }

  void forEach(Range bands, const std::function<void(Index)>& task) const {
    constexpr Index perTask = 8;
    threads_.forEach(divideUp(bands.size(), perTask), [&](std::size_t index) {
      const Index first = bands.begin + static_cast<Index>(index) * perTask;
      for (Index band = first; band < std::min(bands.end, first + perTask); ++band) task(band);
    });
  }

  std::vector<RemoteRange> remoteRanges(const Split& columnSplit) {
    std::vector<RemoteRange> list;
    for (const auto [owner, owned] : columnSplit) {
      const std::vector<Index> columns = needed_.within(owned);
      if (columns.empty()) continue;
      RemoteRange remote{owner,
                         {columns.front(), columns.back() + 1},
                         {},
                         list.empty() ? 0 : list.back().offset + list.back().size()};
      if (static_cast<double>(columns.size()) >=
          tuning::spmvMinDensityToCopyRange * static_cast<double>(remote.span.size())) {
        for (Index column = remote.span.begin; column < remote.span.end; ++column) needed_.insert(column);
      } else {
        remote.gatherIndices = {std::ssize(columns), owned.size()};
        for (Index i = 0; const Index column : columns) remote.gatherIndices.set(i++, column - owned.begin);
      }
      list.push_back(std::move(remote));
    }
    return list;
  }

  /// An SpMV visits all its rows, even empty ones. A banded matrix has off-diagonal entries only at the two
  /// ends of a share, so the largest gap is left out if it is long.
  std::vector<Range> offDiagonalBands() const {
    Range all{};
    Range gap{};
    for (Index band = 0; band < allBands().end; ++band) {
      if (offDiagonalBefore_[band + 1] == offDiagonalBefore_[band]) continue;
      if (all.empty()) all = {band, band};
      if (band - all.end > gap.size()) gap = {all.end, band};
      all.end = band + 1;
    }
    if (all.empty()) return {};
    if (gap.size() * bandRows < tuning::spmvMinSkippedRows) return {all};
    return {{all.begin, gap.begin}, {gap.end, all.end}};
  }

  HostCsr extract(Range bands, bool offDiagonal, Index columns) const {
    const auto before = [&](Index band) {
      const Index others = offDiagonalBefore_[band] - offDiagonalBefore_[bands.begin];
      return offDiagonal ? others : entriesOf({bands.begin, band}).size() - others;
    };
    const Index count = before(bands.end);
    const Range rows = rowsOf(bands);
    const Index largest = std::max({count, rows.size() + 1, columns});
    const std::size_t elementBytes = matrix_.values.elementBytes;
    const auto* values = static_cast<const std::byte*>(matrix_.values.data);
    const bool takesAll = count == entriesOf(bands).size();
    HostCsr csr{rows,
                columns,
                {rows.size() + 1, largest},
                {count, largest},
                nullptr,
                takesAll ? nullptr : allocateUninitialized(count * elementBytes)};
    csr.values = takesAll ? values + entriesOf(bands).begin * elementBytes : csr.ownValues.get();
    csr.rowPointers.set(0, 0);
    forEach(bands, [&](Index band) {
      Index position = before(band);
      const Range bandRange = rowsOf({band, band + 1});
      for (Index row = bandRange.begin; row < bandRange.end; ++row) {
        for (Index entry = matrix_.start(row), end = matrix_.start(row + 1); entry < end; ++entry) {
          const Index column = matrix_.column(entry);
          if (localColumns_.contains(column) == offDiagonal) continue;
          if (!takesAll)
            std::memcpy(&csr.ownValues[position * elementBytes], values + entry * elementBytes, elementBytes);
          csr.columnIndices.set(position++,
                                offDiagonal ? needed_.rank(column) : column - localColumns_.begin);
        }
        csr.rowPointers.set(row - rows.begin + 1, position);
      }
    });
    return csr;
  }

  const CsrArgument& matrix_;
  const Range rows_;
  const Range localColumns_;
  HostThreadPool& threads_;
  ColumnSet needed_;
  std::vector<Index> offDiagonalBefore_;  ///< for each band, the entries in all earlier ones
};

}  // namespace

PartitionedRows partitionRows(const CsrArgument& matrix, Range rows, Range localColumns,
                              const Split& columnSplit, HostThreadPool& threads) {
  return RowPartitioner(matrix, rows, localColumns, threads).run(columnSplit);
}

}  // namespace gpuctx::detail
