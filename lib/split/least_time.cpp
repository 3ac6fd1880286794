#include "split/least_time.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

// Whether a deadline can be met is decided greedily: each device in turn takes all that it can finish in
// time, since ending later never hurts the devices after it. The least deadline is found by trials, each
// a pass over the devices. Positions here count granules.

namespace gpuctx::detail {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

/// The last position in [low, high] at which `holds`, given that it does at `low`. It takes two probes if
/// that is `hint`, and more the farther off it is.
[[gnu::always_inline]] inline Index lastWhere(Index hint, Index low, Index high, const auto& holds) {
  hint = std::clamp(hint, low, high);
  Index step = 1;
  const auto grow = [&] { step += std::min(step, high - low); };
  if (hint == low || holds(hint)) {
    for (low = hint; step <= high - low && holds(low + step); grow()) low += step;
    high = low + std::min(step - 1, high - low);
  } else {
    for (high = hint - 1; step <= high - low && !holds(high - step + 1); grow()) high -= step;
    low = high - std::min(step - 1, high - low);
  }
  while (low < high) {
    const Index middle = high - (high - low) / 2;
    if (holds(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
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

  double read(const CostOf& cost, Index begin, Index end) const { return cost({item(begin), item(end)}); }
  double read(std::span<const double> sums, Index begin, Index end) const { return sums[end] - sums[begin]; }
  double read(const RunningTotal& totals, Index begin, Index end) const {
    return totals.cost({item(begin), item(end)});
  }
};

/// `Source` is one of `Costs`.
template <class Source>
class Search : Chain {
 public:
  Search(const Chain& chain, const Source& source)
      : Chain(chain),
        source_(source),
        fastest_(*std::ranges::max_element(weights)),
        slowness_(weights.size()),
        speedFrom_(weights.size()) {
    double sum = 0;
    for (std::size_t d = weights.size(); d-- > 0;) {
      slowness_[d] = weights[d] > 0 ? std::min(fastest_ / weights[d], std::numeric_limits<double>::max()) : 0;
      speedFrom_[d] = sum += speed(d);
    }
  }

  void divide(std::span<Index> ends) {
    std::vector<Index> one(ends.size());
    std::vector<Index> other(ends.size());
    pack(ends, one, other);
    spread(ends, one, other);
    for (Index& end : ends) end = item(end);
  }

 private:
  struct Outcome {
    bool met;
    double bound;  ///< if met, when the split finishes; if not, the next deadline that would change it
    double miss;   ///< the work left over, or the room to spare, as a time for all devices together
  };

  /// Finds the least deadline, and the ends in the greedy split that meets it.
  void pack(std::span<Index> enough, std::span<Index> tooShort, std::span<Index> trial) {
    std::ranges::fill(tooShort, 0);
    std::ranges::fill(trial, 0);
    for (Index d = 0, end = 0; Index& bound : enough) bound = end = limit(d++, end);
    // No split beats the ideal. From there each miss tells how far to go. Where misses stop shrinking the
    // steps grow, until bisection takes over.
    double low = costOf(0, granules) / speedFrom_[0];
    double lastMiss = never;
    double boldness = 1;
    for (double deadline = low; low < deadline_;) {
      const auto [met, bound, miss] = attempt(deadline, tooShort, enough, trial);
      std::ranges::copy(trial, (met ? enough : tooShort).begin());
      if (met) {
        deadline_ = std::clamp(bound, low, deadline);
      } else {
        low = std::max(bound, std::nextafter(deadline, never));
      }
      if (miss >= std::exchange(lastMiss, miss) / 3) boldness *= 8;
      const double step = miss > deadline * 1e-15 ? boldness * miss : never;
      const double middle = between(low, deadline_);
      const double guess = met ? std::max(deadline - step, middle) : std::min(deadline + step, middle);
      deadline = std::max(low, std::min(guess, std::nextafter(deadline_, 0.0)));
    }
  }

  /// Packs greedily into `ends`, whose earlier shares serve as hints. Ends only move right as the deadline
  /// grows, so those of a shorter and of a longer deadline bound them.
  Outcome attempt(double deadline, std::span<const Index> tooShort, std::span<const Index> enough,
                  std::span<Index> ends) const {
    double finish = 0;
    double nextChange = never;
    Index begin = 0;
    Index drift = 0;
    for (std::size_t d = 0; d < ends.size(); ++d) {
      const Index most = std::max(begin, std::min(limit(d, begin), enough[d]));
      Index end = std::clamp(tooShort[d], begin, most);
      // A share whose bounds have met finishes sooner than the least deadline.
      if (end < most) {
        end = lastWhere(ends[d] + std::min(drift, granules - ends[d]), end, most,
                        [&](Index at) { return time(d, begin, at) <= deadline; });
        finish = std::max(finish, time(d, begin, end));
        if (end < most) nextChange = std::min(nextChange, time(d, begin, end + 1));
      }
      drift = end - ends[d];
      begin = ends[d] = end;
    }
    if (begin < granules) return {false, nextChange, costOf(begin, granules) / speedFrom_[0]};
    const auto last = static_cast<std::size_t>(std::ranges::lower_bound(ends, granules) - ends.begin());
    const double spare = deadline * speedFrom_[last] - costOf(last > 0 ? ends[last - 1] : 0, granules);
    return {true, finish, spare / speedFrom_[0]};
  }

  /// Greedy packing leaves all slack to the last devices. This shares it out, within the same deadline.
  void spread(std::span<Index> ends, std::span<Index> earliest, std::span<Index> even) const {
    const auto packed = [&](std::size_t d) { return ends[d] - (d > 0 ? ends[d - 1] : 0); };
    earliest.back() = granules;  // the first end from which the later devices can finish
    for (std::size_t d = ends.size(); --d > 0;) {
      const Index end = earliest[d];
      earliest[d - 1] =
          end - lastWhere(packed(d), 0, end, [&](Index length) { return fits(d, end - length, end); });
    }
    Index begin = 0;
    for (std::size_t d = 0; d < ends.size(); ++d) {
      const double fair = speedFrom_[d] > 0 ? costOf(begin, granules) * (speed(d) / speedFrom_[d]) : 0;
      Index end =
          lastWhere(begin + std::min(packed(d), granules - begin), std::max(begin, earliest[d]), granules,
                    [&](Index at) { return costOf(begin, at) <= fair && fits(d, begin, at); });
      // One more granule if that is nearer, or if the device would have none: a dear one must not block the
      // rest.
      if (end < granules && fits(d, begin, end + 1) &&
          (end == begin || costOf(begin, end + 1) - fair < fair - costOf(begin, end))) {
        ++end;
      }
      if (!fits(d, begin, end)) return;
      begin = even[d] = end;
    }
    if (begin == granules) std::ranges::copy(even, ends.begin());
  }

  double speed(std::size_t device) const { return weights[device] / fastest_; }

  double costOf(Index begin, Index end) const { return read(source_, begin, end); }
  double time(std::size_t device, Index begin, Index end) const {
    return costOf(begin, end) * slowness_[device];
  }

  bool fits(std::size_t device, Index begin, Index end) const {
    return end <= limit(device, begin) && time(device, begin, end) <= deadline_;
  }

  const Source& source_;
  double fastest_;
  std::vector<double> slowness_;
  std::vector<double> speedFrom_;  ///< of each device and those after it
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
                        std::span<const Index> capacities, const Costs& costs, std::span<Index> ends) {
  const Chain chain{n, granularity, weights, capacities};
  std::visit([&](const auto& source) { Search(chain, source).divide(ends); }, costs);
}

}  // namespace gpuctx::detail
