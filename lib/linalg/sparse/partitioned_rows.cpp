#include "linalg/sparse/partitioned_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "core/bytes.hpp"

namespace gpuctx::detail {
namespace {

/// The rows of one task.
constexpr Index bandRows = 1024;
/// Fewer rows take less time to pass over than another product takes to start.
constexpr Index leastGapRows = 100'000;
/// A span of x that is needed this densely is sent whole, which costs less than picking from it.
constexpr double denseEnough = 0.85;

HostBytes unset(std::size_t bytes) { return HostBytes(new std::byte[bytes]); }

/// A set of columns that can tell how many of them come before a given one.
class Columns {
 public:
  explicit Columns(Index count) : words_(count / 64 + 1) {}

  /// From any thread.
  void insert(Index column) {
    const std::atomic_ref word(words_[column / 64]);
    if (!(word.load(std::memory_order_relaxed) & bit(column)))
      word.fetch_or(bit(column), std::memory_order_relaxed);
  }

  std::vector<Index> within(Range range) const {
    std::vector<Index> found;
    for (Index word = range.begin / 64; word <= range.end / 64; ++word) {
      for (std::uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        if (const Index column = word * 64 + std::countr_zero(bits); range.contains(column))
          found.push_back(column);
      }
    }
    return found;
  }

  /// After the last `insert`, and before the first `rank`.
  void count() {
    for (Index total = 0; const std::uint64_t word : words_)
      before_.push_back(std::exchange(total, total + std::popcount(word)));
  }
  Index rank(Index column) const {
    return before_[column / 64] + std::popcount(words_[column / 64] & (bit(column) - 1));
  }

 private:
  static std::uint64_t bit(Index column) { return std::uint64_t{1} << column % 64; }

  std::vector<std::uint64_t> words_;
  std::vector<Index> before_;
};

class Sorter {
 public:
  Sorter(const GivenCsr& matrix, Range rows, Range ownColumns, HostThreadPool& crew)
      : matrix_(matrix),
        rows_(rows),
        own_(ownColumns),
        crew_(crew),
        needed_(matrix.columns),
        foreignBefore_(divideUp(rows.size(), bandRows) + 1) {
    forEach(allBands(), [&](Index band) {
      Index foreign = 0;
      const Range entries = entriesOf({band, band + 1});
      for (Index entry = entries.begin; entry < entries.end; ++entry) {
        const Index column = matrix.column(entry);
        if (own_.contains(column)) continue;
        needed_.insert(column);
        ++foreign;
      }
      foreignBefore_[band + 1] = foreign;
    });
    std::partial_sum(foreignBefore_.begin(), foreignBefore_.end(), foreignBefore_.begin());
  }

  SortedRows sort(const Split& columnSplit) {
    SortedRows sorted{extract(allBands(), false, own_.size()), {}, needs(columnSplit)};
    needed_.count();
    for (const Range& bands : foreignBands())
      sorted.foreign.push_back(extract(bands, true, needed_.rank(matrix_.columns)));
    return sorted;
  }

 private:
  Range allBands() const { return {0, std::ssize(foreignBefore_) - 1}; }
  Range rowsOf(Range bands) const {
    return {std::min(rows_.end, rows_.begin + bands.begin * bandRows),
            std::min(rows_.end, rows_.begin + bands.end * bandRows)};
  }
  Range entriesOf(Range bands) const {
    return {matrix_.start(rowsOf(bands).begin), matrix_.start(rowsOf(bands).end)};
  }

  void forEach(Range bands, const std::function<void(Index)>& task) const {
    constexpr Index perTask = 8;
    crew_.forEach(divideUp(bands.size(), perTask), [&](std::size_t index) {
      const Index first = bands.begin + static_cast<Index>(index) * perTask;
      for (Index band = first; band < std::min(bands.end, first + perTask); ++band) task(band);
    });
  }

  std::vector<Need> needs(const Split& columnSplit) {
    std::vector<Need> list;
    for (const auto [owner, owned] : columnSplit) {
      const std::vector<Index> columns = needed_.within(owned);
      if (columns.empty()) continue;
      Need need{owner,
                {columns.front(), columns.back() + 1},
                {},
                list.empty() ? 0 : list.back().offset + list.back().size()};
      if (static_cast<double>(columns.size()) >= denseEnough * static_cast<double>(need.span.size())) {
        for (Index column = need.span.begin; column < need.span.end; ++column) needed_.insert(column);
      } else {
        need.picks = {std::ssize(columns), owned.size()};
        for (Index i = 0; const Index column : columns) need.picks.set(i++, column - owned.begin);
      }
      list.push_back(std::move(need));
    }
    return list;
  }

  /// A product passes over all its rows. In a banded matrix only those at the two ends have foreign entries.
  std::vector<Range> foreignBands() const {
    Range all{};
    Range gap{};
    for (Index band = 0; band < allBands().end; ++band) {
      if (foreignBefore_[band + 1] == foreignBefore_[band]) continue;
      if (all.empty()) all = {band, band};
      if (band - all.end > gap.size()) gap = {all.end, band};
      all.end = band + 1;
    }
    if (all.empty()) return {};
    if (gap.size() * bandRows < leastGapRows) return {all};
    return {{all.begin, gap.begin}, {gap.end, all.end}};
  }

  HostCsr extract(Range bands, bool foreign, Index columns) const {
    const auto before = [&](Index band) {
      const Index others = foreignBefore_[band] - foreignBefore_[bands.begin];
      return foreign ? others : entriesOf({bands.begin, band}).size() - others;
    };
    const Index count = before(bands.end);
    const Range rows = rowsOf(bands);
    const Index largest = std::max({count, rows.size() + 1, columns});
    const std::size_t each = matrix_.values.elementBytes;
    const auto* values = static_cast<const std::byte*>(matrix_.values.data);
    const bool takesAll = count == entriesOf(bands).size();
    HostCsr csr{rows,
                columns,
                {rows.size() + 1, largest},
                {count, largest},
                nullptr,
                takesAll ? nullptr : unset(count * each)};
    csr.values = takesAll ? values + entriesOf(bands).begin * each : csr.ownValues.get();
    csr.rowPointers.set(0, 0);
    forEach(bands, [&](Index band) {
      Index at = before(band);
      const Range mine = rowsOf({band, band + 1});
      for (Index row = mine.begin; row < mine.end; ++row) {
        for (Index entry = matrix_.start(row), end = matrix_.start(row + 1); entry < end; ++entry) {
          const Index column = matrix_.column(entry);
          if (own_.contains(column) == foreign) continue;
          if (!takesAll) std::memcpy(&csr.ownValues[at * each], values + entry * each, each);
          csr.columnIndices.set(at++, foreign ? needed_.rank(column) : column - own_.begin);
        }
        csr.rowPointers.set(row - rows.begin + 1, at);
      }
    });
    return csr;
  }

  const GivenCsr& matrix_;
  const Range rows_;
  const Range own_;
  HostThreadPool& crew_;
  Columns needed_;
  std::vector<Index> foreignBefore_;  ///< entries, by band
};

}  // namespace

IndexArray::IndexArray(Index count, Index largest)
    : size(count),
      elementBytes(largest < std::numeric_limits<std::int32_t>::max() ? 4 : 8),
      data(unset(count * elementBytes)) {}

void IndexArray::set(Index position, Index value) const {
  const auto narrow = static_cast<std::int32_t>(value);
  elementBytes == 4 ? std::memcpy(&data[position * 4], &narrow, 4)
                    : std::memcpy(&data[position * 8], &value, 8);
}

SortedRows sortRows(const GivenCsr& matrix, Range rows, Range ownColumns, const Split& columnSplit,
                    HostThreadPool& crew) {
  return Sorter(matrix, rows, ownColumns, crew).sort(columnSplit);
}

}  // namespace gpuctx::detail
