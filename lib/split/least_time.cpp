#include "split/least_time.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

// Whether a deadline can be met is decided greedily: each device in turn takes all that it can finish in
// time, since ending later never hurts the devices after it. The least deadline is found by bisection.
// Positions here count granules.

namespace gpuctx::detail {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

/// The last position in [low, high] at which `holds`, given that it does at `low`.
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

/// The same, for an answer that is likely to lie near `hint`. In a large array each far probe is a cache
/// miss.
Index lastWhereNear(Index hint, Index low, Index high, const auto& holds) {
  hint = std::clamp(hint, low, high);
  const bool above = hint == low || holds(hint);
  (above ? low : high) = above ? hint : hint - 1;
  for (Index step = 1; step <= (high - low) / 4; step *= 4) {
    const Index at = above ? low + step : high - step;
    const bool held = holds(at);
    (held ? low : high) = held ? at : at - 1;
    if (held != above) break;
  }
  return lastWhere(low, high, holds);
}

/// Halfway in the order of all doubles, so that a bisection ends within 64 steps at any scale.
double between(double low, double high) {
  return std::bit_cast<double>(
      std::midpoint(std::bit_cast<std::uint64_t>(low), std::bit_cast<std::uint64_t>(high)));
}

struct Chain {
  Index n;
  Index granularity;
  std::span<const double> weights;
  std::span<const Index> capacities;
  Index granules = n / granularity + (n % granularity > 0);

  Index item(Index position) const { return position == granules ? n : position * granularity; }

  /// The farthest that a device can reach from `begin`, time aside.
  Index limit(std::size_t device, Index begin) const {
    if (weights[device] == 0) return begin;
    if (capacities.empty() || capacities[device] >= n - item(begin)) return granules;
    return begin + capacities[device] / granularity;
  }
};

class Search : Chain {
 public:
  Search(const Chain& chain, const CostOf& cost)
      : Chain(chain), cost_(cost), fastest_(*std::ranges::max_element(weights)) {}

  /// The ends in a greedy split that meets the least deadline.
  std::vector<Index> pack() {
    // Ends only move right as the deadline grows, so those of the trials so far bound those of the next.
    std::vector<Index> tooShort(weights.size(), 0);
    std::vector<Index> enough(weights.size(), granules);
    std::vector<Index> trial(weights.size());
    for (Index d = 0, end = 0; Index& bound : enough) bound = end = limit(d++, end);
    // No split beats the ideal, and most come close to it, so the deadline creeps up from there until one is
    // met.
    double low = ideal();
    double deadline = low;
    double stride = low * static_cast<double>(weights.size()) / static_cast<double>(granules) / 4;
    for (bool first = true; low < deadline_; first = false) {
      double finish = 0;
      double nextChange = never;
      Index begin = 0;
      Index drift = 0;
      for (std::size_t d = 0; d < weights.size(); ++d) {
        const Index most = std::max(begin, std::min(limit(d, begin), enough[d]));
        const Index least = std::clamp(tooShort[d], begin, most);
        const auto inTime = [&](Index at) { return time(d, begin, at) <= deadline; };
        const Index hint =
            cost_ ? least + std::min(drift, most - least) : begin + reach(d, deadline, most - begin);
        const Index end =
            first && cost_ ? lastWhere(least, most, inTime) : lastWhereNear(hint, least, most, inTime);
        drift = end - least;
        finish = std::max(finish, time(d, begin, end));
        if (end < most) nextChange = std::min(nextChange, time(d, begin, end + 1));
        begin = trial[d] = end;
      }
      if (begin == granules) {
        enough = trial;
        deadline_ = std::min(finish, deadline);
      } else {
        tooShort = trial;
        low = std::max(nextChange, std::nextafter(deadline, never));
      }
      stride = std::max(8 * stride, low * 1e-15);
      deadline = deadline_ < never ? between(low, deadline_) : low + stride;
    }
    return enough;
  }

  /// Greedy packing leaves all slack to the last devices. This shares it out, within the same deadline.
  void spread(std::vector<Index>& ends) const {
    const std::size_t count = weights.size();
    std::vector<Index> earliest(count, granules);  // the first end from which the later devices can finish
    std::vector<double> speedFrom(count + 1, 0.0);
    for (std::size_t d = count; d-- > 0;) {
      speedFrom[d] = speedFrom[d + 1] + weights[d] / fastest_;
      const Index end = earliest[d];
      const auto canTake = [&](Index length) { return fits(d, end - length, end); };
      if (d > 0) earliest[d - 1] = end - lastWhereNear(ends[d] - ends[d - 1], 0, end, canTake);
    }
    std::vector<Index> even(count);
    Index begin = 0;
    for (std::size_t d = 0; d < count; ++d) {
      const double fair =
          speedFrom[d] > 0 ? costOf(begin, granules) * (weights[d] / fastest_ / speedFrom[d]) : 0;
      Index end = lastWhereNear(ends[d], std::max(begin, earliest[d]), granules,
                                [&](Index at) { return fits(d, begin, at) && costOf(begin, at) <= fair; });
      // One more granule if that is nearer, or if the device would have none: a dear one must not block the
      // rest.
      if (end < granules && fits(d, begin, end + 1) &&
          (end == begin || costOf(begin, end + 1) - fair < fair - costOf(begin, end))) {
        ++end;
      }
      if (!fits(d, begin, end)) return;
      begin = even[d] = end;
    }
    if (begin == granules) ends = even;
  }

 private:
  /// The time if items could be cut at will. Where they are alike, devices that are full leave the rest to
  /// the others.
  double ideal() const {
    double time = 0;
    for (int round = 0; round < (cost_ ? 1 : 8); ++round) {
      double left = costOf(0, granules);
      double speed = 0;
      for (std::size_t d = 0; d < weights.size(); ++d) {
        const bool full =
            !capacities.empty() && static_cast<double>(capacities[d]) < time * (weights[d] / fastest_);
        full ? left -= static_cast<double>(capacities[d]) : speed += weights[d] / fastest_;
      }
      // Less what rounding may have added.
      const double next =
          round == 0 ? left / speed : (left - 0x1p-50 * static_cast<double>(n)) / speed * (1 - 1e-10);
      if (speed == 0 || next <= time) break;
      time = next;
    }
    return time;
  }

  /// About how many granules of like items a device does in this time, up to `most`.
  Index reach(std::size_t device, double time, Index most) const {
    const double count = time * (weights[device] / fastest_) / static_cast<double>(granularity);
    return count < static_cast<double>(most) ? static_cast<Index>(count) : most;
  }

  double costOf(Index begin, Index end) const {
    return cost_ ? cost_({item(begin), item(end)}) : static_cast<double>(item(end) - item(begin));
  }

  double time(std::size_t device, Index begin, Index end) const {
    const double cost = costOf(begin, end);
    return cost > 0 ? cost / (weights[device] / fastest_) : 0;
  }

  bool fits(std::size_t device, Index begin, Index end) const {
    return end <= limit(device, begin) && time(device, begin, end) <= deadline_;
  }

  const CostOf& cost_;
  double fastest_;
  double deadline_ = never;
};

}  // namespace

Index mostThatFits(Index n, Index granularity, std::span<const double> weights,
                   std::span<const Index> capacities) {
  const Chain chain{n, granularity, weights, capacities};
  Index end = 0;
  for (std::size_t d = 0; d < weights.size(); ++d) end = chain.limit(d, end);
  return chain.item(end);
}

void divideForLeastTime(Index n, Index granularity, std::span<const double> weights,
                        std::span<const Index> capacities, const CostOf& cost, std::span<Index> ends) {
  const Chain chain{n, granularity, weights, capacities};
  Search search(chain, cost);
  std::vector<Index> positions = search.pack();
  search.spread(positions);
  std::ranges::transform(positions, ends.begin(), [&](Index position) { return chain.item(position); });
}

}  // namespace gpuctx::detail
