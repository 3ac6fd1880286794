#pragma once

#include <vector>

#include "split/least_time.hpp"

namespace gpuctx::detail {

/// Rejects a negative or non-finite value, and returns the largest.
double largestOf(std::span<const double> values, const char* what);

/// The running total of some costs, which it checks, kept at every `step` items and at the end.
class CostSums {
 public:
  CostSums(std::span<const double> costs, Index step);

  std::span<const double> sums() const { return sums_; }

  /// Reads the costs again, unless `item` is one at which the total is kept.
  double before(Index item) const;

 private:
  bool addUp();

  std::span<const double> costs_;
  Index step_;
  double scale_ = 1;
  std::vector<double> sums_;
};

CostOf costOfRanges(CostSums sums);

/// These costs of items, checked; empty if all items are alike. The result may outlive them.
CostOf knownCosts(std::span<const double> costs, Index granularity);

}  // namespace gpuctx::detail
