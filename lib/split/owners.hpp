#pragma once

#include <gpuctx/range.hpp>

#include <functional>
#include <vector>

namespace gpuctx::detail {

/// Who has the true value of each item of an array with halos: the shares of a node, or the ranks of a job.
class Owners {
 public:
  /// The ranges are contiguous, and may be empty.
  Owners(std::vector<Range> ranges, Index halo, bool periodic)
      : ranges_(std::move(ranges)), halo_(halo), periodic_(periodic) {}

  Range all() const { return ranges_.empty() ? Range{} : Range{ranges_.front().begin, ranges_.back().end}; }
  /// Its range. If the halos beyond the two ends do not wrap, they belong to the owners there.
  Range owned(std::size_t owner) const;

  /// Cuts items, which may reach into the halos, into runs of one owner. `real` is where the run begins among
  /// the owner's items, which differs from `run.begin` where the halos wrap.
  using Visit = std::function<void(std::size_t owner, Range run, Index real)>;
  void forEachRun(Range items, const Visit& visit) const;

 private:
  std::vector<Range> ranges_;
  Index halo_;
  bool periodic_;
};

/// Rejects moving an array to a split of other items.
void requireSameItems(Range had, Range given);

}  // namespace gpuctx::detail
