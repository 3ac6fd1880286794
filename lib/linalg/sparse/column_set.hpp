#pragma once

#include <gpuctx/range.hpp>

#include <atomic>
#include <bit>
#include <utility>
#include <vector>

namespace gpuctx::detail {

/// A bit set that can count its members below a given column.
class ColumnSet {
 public:
  explicit ColumnSet(Index count) : words_(count / 64 + 1) {}

  /// Thread-safe.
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

  /// Call this after the last `insert` and before the first `rank`.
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

}  // namespace gpuctx::detail
