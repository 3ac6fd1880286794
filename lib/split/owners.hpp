#pragma once

#include <gpuctx/range.hpp>

#include <functional>
#include <vector>

namespace gpuctx::detail {

/// Finds the owner of each item of an array with halos. The owners are the shares of a node, or MPI ranks.
class Owners {
 public:
  /// The ranges are contiguous, and may be empty.
  Owners(std::vector<Range> ranges, Index halo, bool periodic)
      : ranges_(std::move(ranges)), halo_(halo), periodic_(periodic) {}

  Range all() const { return ranges_.empty() ? Range{} : Range{ranges_.front().begin, ranges_.back().end}; }
  /// The owner's range. Halos beyond the array's two ends belong to the first and last owner, unless they
  /// wrap.
  Range owned(std::size_t owner) const;

  /// Divides `items`, which may include halos, into runs with one owner. `source` is where the run begins
  /// among the owner's items, which differs from `run.begin` where the halos wrap.
  using Visit = std::function<void(std::size_t owner, Range run, Index source)>;
  void forEachRun(Range items, const Visit& visit) const;

 private:
  std::vector<Range> ranges_;
  Index halo_;
  bool periodic_;
};

/// Throws if an array is to be moved to a split of different items.
void requireSameItems(Range current, Range given);

}  // namespace gpuctx::detail
