#include "split/least_time.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/bytes.hpp"

// A greedy pass decides whether a deadline can be met: each device in turn takes all that it can finish in
// time, because ending later never hurts the devices after it. Bisection finds the earliest such deadline.
// Positions in this file count granules.

namespace gpuctx::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The last position in [low, high] that satisfies `holds`, which `low` is assumed to do.
Index lastWhere(Index low, Index high, const auto& holds) {
  while (low < high) {
    const Index middle = std::midpoint(high, low);
    if (holds(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

/// The midpoint in the order of all doubles, so that a bisection ends within 64 steps at any scale.
double ordinalMidpoint(double low, double high) {
  return std::bit_cast<double>(
      std::midpoint(std::bit_cast<std::uint64_t>(low), std::bit_cast<std::uint64_t>(high)));
}

/// The positions that a share may have, whatever the costs are.
struct ShareBounds {
  Index n;
  Index granularity;
  std::span<const double> weights;
  std::span<const Index> capacities;
  Index granules = divideUp(n, granularity);

  Index item(Index position) const { return position == granules ? n : position * granularity; }

  Index maxEnd(std::size_t device, Index begin) const {
    if (weights[device] == 0) return begin;
    if (capacities.empty() || capacities[device] >= n - item(begin)) return granules;
    return begin + capacities[device] / granularity;
  }
};

class DeadlineSearch : ShareBounds {
 public:
  DeadlineSearch(const ShareBounds& bounds, const CostOf& cost)
      : ShareBounds(bounds), cost_(cost), speeds_(weights.size()), speedFrom_(weights.size()) {
    const double fastest = std::ranges::max(weights);
    double sum = 0;
    for (std::size_t d = weights.size(); d-- > 0;) {
      speeds_[d] = std::max(weights[d] / fastest, 0x1p-950);  // so that every time is finite
      speedFrom_[d] = sum += speeds_[d];
    }
  }

  void divide(std::span<Index> ends) {
    findDeadline(ends);
    distributeSlack(ends);
    for (Index& end : ends) end = item(end);
  }

 private:
  /// Sets `deadline_` to the earliest one that can be met, and `ends` to the greedy split that meets it.
  void findDeadline(std::span<Index> ends) {
    std::vector<Index> trial(ends.size());
    double low = 0;
    double deadline = infinity;
    while (low < deadline_) {
      double finish = 0;
      double nextChange = infinity;  // the next deadline at which some share would grow
      Index begin = 0;
      for (std::size_t d = 0; d < trial.size(); ++d) {
        const Index limit = maxEnd(d, begin);
        const Index end = lastWhere(begin, limit, [&](Index at) { return time(d, begin, at) <= deadline; });
        finish = std::max(finish, time(d, begin, end));
        if (end < limit) nextChange = std::min(nextChange, time(d, begin, end + 1));
        begin = trial[d] = end;
      }
      if (begin < granules) {
        low = nextChange;
      } else {
        deadline_ = finish;
        std::ranges::copy(trial, ends.begin());
      }
      deadline = ordinalMidpoint(low, deadline_);
    }
  }

  /// The greedy split leaves all slack to the last devices. This distributes it within the same deadline.
  void distributeSlack(std::span<Index> ends) const {
    // For each device, the first end from which the later devices can finish in time.
    std::vector<Index> earliest(ends.size(), granules);
    for (std::size_t d = ends.size(); --d > 0;) {
      const Index end = earliest[d];
      earliest[d - 1] = end - lastWhere(0, end, [&](Index length) { return fits(d, end - length, end); });
    }
    std::vector<Index> even(ends.size());
    Index begin = 0;
    for (std::size_t d = 0; d < ends.size(); ++d) {
      const double fair = costOf(begin, granules) * (speeds_[d] / speedFrom_[d]);
      Index end = lastWhere(std::max(begin, earliest[d]), granules,
                            [&](Index at) { return costOf(begin, at) <= fair && fits(d, begin, at); });
      // Take one more granule if that is nearer to the fair cost. An empty share takes one too, so that an
      // expensive granule does not keep the later devices empty.
      if (end < granules && fits(d, begin, end + 1) &&
          (end == begin || costOf(begin, end + 1) - fair < fair - costOf(begin, end))) {
        ++end;
      }
      if (!fits(d, begin, end)) return;
      begin = even[d] = end;
    }
    if (begin == granules) std::ranges::copy(even, ends.begin());
  }

  double costOf(Index begin, Index end) const { return cost_({item(begin), item(end)}); }
  double time(std::size_t d, Index begin, Index end) const { return costOf(begin, end) / speeds_[d]; }
  bool fits(std::size_t d, Index begin, Index end) const {
    return end <= maxEnd(d, begin) && time(d, begin, end) <= deadline_;
  }

  const CostOf& cost_;
  std::vector<double> speeds_;
  std::vector<double> speedFrom_;  ///< the total speed of each device and those after it
  double deadline_ = infinity;
};

}  // namespace

Index mostThatFits(Index n, Index granularity, std::span<const double> weights,
                   std::span<const Index> capacities) {
  const ShareBounds bounds{n, granularity, weights, capacities};
  Index end = 0;
  for (std::size_t d = 0; d < weights.size(); ++d) end = bounds.maxEnd(d, end);
  return bounds.item(end);
}

void divideForLeastTime(Index n, Index granularity, std::span<const double> weights,
                        std::span<const Index> capacities, const CostOf& cost, std::span<Index> ends) {
  DeadlineSearch({n, granularity, weights, capacities}, cost).divide(ends);
}

}  // namespace gpuctx::detail
