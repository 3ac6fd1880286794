#include "linalg/sparse/csr_argument.hpp"

#include <algorithm>
#include <utility>

#include "core/bytes.hpp"
#include "memory/memory_ref.hpp"

namespace gpuctx::detail {

CsrArgument::CsrArgument(Index rowCount, Index columnCount, Untyped givenPointers, Untyped givenColumns,
                         Untyped givenValues, const Blas& blas, Node& node)
    : rows(rowCount),
      columns(columnCount),
      rowPointers(givenPointers),
      columnIndices(givenColumns),
      values(givenValues) {
  validateSizes(node);
  if (inspectColumns(node.hostThreads)) sumDuplicates(blas);
}

void CsrArgument::validateSizes(Node& node) const {
  requireNotNegative(rows, "rows");
  bytesOf(columns, values.elementBytes, "columns");
  for (const auto& [name, array] :
       {std::pair{"rowPointers", rowPointers}, {"columnIndices", columnIndices}, {"values", values}}) {
    MemoryRef::locateOnHost(node, array.data, array.size * array.elementBytes, name);
  }
  if (rowPointers.size - 1 != rows)
    throwInvalid("rowPointers has {} entries, but needs one more than the {} rows", rowPointers.size, rows);
  if (start(0) != 0) throwInvalid("rowPointers[0] is {}, but must be 0", start(0));
  for (Index row = 0; row < rows; ++row) {
    if (start(row + 1) < start(row))
      throwInvalid("rowPointers[{}] is {}, but must not be less than the previous entry, {}", row + 1,
                   start(row + 1), start(row));
  }
  if (columnIndices.size != start(rows))
    throwInvalid("columnIndices has {} entries, but rowPointers ends at {}", columnIndices.size, start(rows));
  if (values.size != start(rows))
    throwInvalid("values has {} entries, but rowPointers ends at {}", values.size, start(rows));
}

bool CsrArgument::inspectColumns(HostThreadPool& threads) const {
  constexpr Index taskRows = 8192;
  std::vector<Index> badEntries(divideUp(rows, taskRows), -1);
  std::atomic<bool> hasDuplicates = false;
  threads.forEach(badEntries.size(), [&](std::size_t task) {
    std::vector<Index> sorted;
    for (auto row = static_cast<Index>(task) * taskRows, end = std::min(rows, row + taskRows); row < end;
         ++row) {
      const Range entries{start(row), start(row + 1)};
      bool isIncreasing = true;
      for (Index entry = entries.begin, last = -1; entry < entries.end; last = column(entry++)) {
        if (!Range{0, columns}.contains(column(entry))) return void(badEntries[task] = entry);
        isIncreasing = isIncreasing && column(entry) > last;
      }
      if (isIncreasing || hasDuplicates) continue;
      sorted.clear();
      for (Index entry = entries.begin; entry < entries.end; ++entry) sorted.push_back(column(entry));
      std::ranges::sort(sorted);
      if (std::ranges::adjacent_find(sorted) != sorted.end()) hasDuplicates = true;
    }
  });
  for (const Index entry : badEntries) {
    if (entry >= 0)
      throwInvalid("columnIndices[{}] is {}, but the matrix has {} columns", entry, column(entry), columns);
  }
  return hasDuplicates;
}

void CsrArgument::sumDuplicates(const Blas& blas) {
  const std::size_t elementBytes = blas.bytes;
  ownValues_.resize(values.size * elementBytes);
  ownPointers_.push_back(0);
  std::vector<std::pair<Index, Index>> entries;
  for (Index row = 0; row < rows; ++row) {
    entries.clear();
    for (Index entry = start(row); entry < start(row + 1); ++entry)
      entries.emplace_back(column(entry), entry);
    std::ranges::sort(entries);
    for (Index last = -1; const auto& [index, entry] : entries) {
      const std::byte* value = static_cast<const std::byte*>(values.data) + entry * elementBytes;
      if (std::exchange(last, index) == index) {
        blas.combine(1, 1, std::array<const void*, 1>{value}, 1,
                     &ownValues_[(ownColumns_.size() - 1) * elementBytes]);
      } else {
        std::copy_n(value, elementBytes, &ownValues_[ownColumns_.size() * elementBytes]);
        ownColumns_.push_back(index);
      }
    }
    ownPointers_.push_back(std::ssize(ownColumns_));
  }
  rowPointers = Untyped(ownPointers_);
  columnIndices = Untyped(ownColumns_);
  values.data = ownValues_.data();
  values.size = columnIndices.size;
}

}  // namespace gpuctx::detail
