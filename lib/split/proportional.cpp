#include "split/proportional.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "core/scratch.hpp"

// Note [Exact shares]
// For a huge n, a share's ideal size n * w / W needs more digits than a double has. Then the weights become
// integers whose sum has at most 114 bits, which loses nothing unless they lie some 2^50 apart. A quotient q
// is estimated in floating point, to within 2^13. The remainder n * w - q * W is then below 2^127 in size, so
// wrapping 128-bit arithmetic gives it exactly, although neither product fits; and the remainder corrects q.

namespace gpuctx::detail {
namespace {

__extension__ using Wide = unsigned __int128;
__extension__ using SignedWide = __int128;

constexpr int sumBits = 114;

constexpr int fractionBits = std::numeric_limits<double>::digits - 1;

int exponentOf(double value) {
  return std::max(1, static_cast<int>(std::bit_cast<std::uint64_t>(value) >> fractionBits));
}

/// A positive weight as an integer, in units that give the exponent `top` a length of `bits`.
Wide toInteger(double weight, int top, int bits) {
  const auto raw = std::bit_cast<std::uint64_t>(weight);
  constexpr std::uint64_t leadingOne = std::uint64_t{1} << fractionBits;
  const Wide mantissa = raw < leadingOne ? raw : (raw % leadingOne) | leadingOne;
  const int drop = top - exponentOf(weight);
  return drop < bits ? (mantissa << (bits - fractionBits - 1)) >> drop : 0;
}

/// A share's ideal size. A fraction too small to be sure of is 0.
struct Ideal {
  Index whole;
  double fraction;
};

/// False if doubles are too coarse for this many items.
bool findInDoubles(Index n, std::span<const double> weights, double largest, std::span<Ideal> ideals) {
  const double error = (static_cast<double>(weights.size()) + 4) * 0x1p-52;
  if (error * static_cast<double>(n) > 0x1p-4 || largest < 0x1p-900 || largest > 0x1p900) return false;
  const double perWeight = static_cast<double>(n) / std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double ideal = weights[i] * perWeight;
    const double doubt = ideal * error;
    const auto whole = static_cast<Index>(ideal + doubt);
    const double fraction = ideal - static_cast<double>(whole);
    ideals[i] = {whole, fraction > doubt ? fraction : 0};
  }
  return true;
}

/// See Note [Exact shares].
void findInIntegers(Index n, std::span<const double> weights, double largest, std::span<Ideal> ideals) {
  const int bits = sumBits - static_cast<int>(std::bit_width(weights.size()));
  const auto integer = [&, top = exponentOf(largest)](double weight) {
    return weight > 0 ? toInteger(weight, top, bits) : 0;
  };
  Wide total = 0;
  for (const double weight : weights) total += integer(weight);
  const auto divisor = static_cast<SignedWide>(total);
  const auto roughTotal = static_cast<double>(total);
  const auto partOf = [&](SignedWide value) {
    return (static_cast<double>(static_cast<Index>(value >> 64)) * 0x1p64 +
            static_cast<double>(static_cast<std::uint64_t>(value))) /
           roughTotal;
  };
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Wide weight = integer(weights[i]);
    const double estimate = static_cast<double>(n) * partOf(static_cast<SignedWide>(weight));
    const auto quotient = static_cast<Index>(std::min(estimate, 0x1.fffffffffffffp62));
    auto remainder =
        static_cast<SignedWide>(static_cast<Wide>(n) * weight - static_cast<Wide>(quotient) * total);
    auto correction = static_cast<Index>(partOf(remainder));
    for (remainder -= correction * divisor; remainder < 0; remainder += divisor) --correction;
    for (; remainder >= divisor; remainder -= divisor) ++correction;
    const double fraction = partOf(remainder);
    ideals[i] = {quotient + correction, fraction > 0x1p-30 ? fraction : 0};
  }
}

struct Candidate {
  double time;  ///< when the share would finish with one more granule, from any origin and in any unit
  std::size_t share;

  bool operator<(const Candidate& other) const {
    return time < other.time || (time == other.time && share < other.share);
  }
};

/// Moves the least `count` to the front, with the largest of those last.
void selectLeast(std::span<Candidate> all, std::size_t count) {
  const auto end = all.begin() + static_cast<std::ptrdiff_t>(count);
  if (all.size() > 16) return std::nth_element(all.begin(), end - 1, all.end());
  for (auto next = all.begin(); next != end; ++next) std::iter_swap(next, std::min_element(next, all.end()));
}

/// Note [Filling to a level]
/// Among like items the k-th granule of a share is done at k over its speed, wherever the share lies. So the
/// least finishing time comes from taking the granules that are done soonest. Newton steps raise a time from
/// below until little is missing; one more goes a little too far; and a selection decides among the granules
/// in between. The slope only falls as shares fill up, so a step overshoots by no more than rounding does.
///
/// Turns the most granules that each share may hold into what it gets of `granules`, which must fit.
void fillToLevel(Index granules, std::span<const double> speeds, std::span<Index> sizes) {
  struct Level {
    double time;
    Index missing;
    Index open;    ///< how many shares are not full
    double slope;  ///< their speed
  };
  const auto sizeAt = [&](double time, std::size_t i) {
    const auto size = static_cast<std::uint64_t>(std::min(time * speeds[i], 0x1p63));
    return static_cast<Index>(std::min(size, static_cast<std::uint64_t>(sizes[i])));
  };
  const auto levelAt = [&](double time) {
    Level level{time, granules, 0, 0};
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const Index size = sizeAt(time, i);
      const Index open = size < sizes[i];
      level.missing -= size;
      level.open += open;
      level.slope += static_cast<double>(open) * speeds[i];
    }
    return level;
  };
  Level low = levelAt(0);
  Level high = low;
  while (high.missing > 0) {
    low = high;
    const auto missing = static_cast<double>(low.missing);
    const auto open = static_cast<double>(low.open);
    const double rounding = open + 0x1p-50 * (static_cast<double>(granules) + missing * open);
    high = levelAt(low.time + (missing > 2 * rounding ? missing - rounding : missing + rounding) / low.slope);
  }

  Scratch<Candidate> candidates(static_cast<std::size_t>(low.missing - high.missing));
  for (std::size_t i = 0, count = 0; i < sizes.size(); ++i) {
    const Index most = sizeAt(high.time, i);
    sizes[i] = sizeAt(low.time, i);
    for (Index size = sizes[i]; size < most;)
      candidates[count++] = {static_cast<double>(++size) / speeds[i], i};
  }
  const auto chosen = candidates.first(static_cast<std::size_t>(low.missing));
  selectLeast(candidates, chosen.size());
  for (const Candidate& granule : chosen) ++sizes[granule.share];
}

}  // namespace

void divideInProportion(Index n, Index granularity, std::span<const double> weights, std::span<Index> ends) {
  const std::size_t count = weights.size();
  const double largest = *std::ranges::max_element(weights);
  Scratch<Ideal> ideals(count);
  if (!findInDoubles(n, weights, largest, ideals)) findInIntegers(n, weights, largest, ideals);

  // Round every share down. For now `ends` holds sizes.
  Scratch<Candidate> candidates(count);
  std::size_t candidateCount = 0;
  std::size_t lastFilled = 0;
  Index left = n;
  for (std::size_t i = 0; i < count; ++i) {
    const auto [whole, fraction] = ideals[i];
    const Index spare = granularity == 1 ? 0 : whole % granularity;
    ends[i] = whole - spare;
    left -= ends[i];
    if (ends[i] > 0) lastFilled = i;
    if (spare == 0 && fraction == 0) continue;
    candidates[candidateCount++] = {
        (static_cast<double>(granularity - spare) - fraction) * (largest / weights[i]), i};
  }

  // Round up as many as there are granules left. The short granule at n must fall to the last share that
  // has items, which therefore has to be among those rounded up.
  const Index shortGranule = left % granularity;
  const auto chosen = candidates.first(static_cast<std::size_t>(left / granularity) + (shortGranule > 0));
  if (!chosen.empty()) {
    selectLeast(candidates.first(candidateCount), chosen.size());
    Candidate* last = &*std::ranges::max_element(chosen, {}, &Candidate::share);
    if (shortGranule > 0 && last->share < lastFilled) (last = &chosen.back())->share = lastFilled;
    for (const Candidate& up : chosen)
      ends[up.share] += shortGranule > 0 && &up == last ? shortGranule : granularity;
  }
  for (std::size_t i = 1; i < count; ++i) ends[i] += ends[i - 1];
}

void divideWithinCapacities(Index n, Index granularity, std::span<const double> weights,
                            std::span<const Index> capacities, std::span<Index> ends) {
  const std::size_t count = weights.size();
  const double largest = *std::ranges::max_element(weights);
  Scratch<double> speeds(count);
  // For now `ends` holds sizes.
  for (std::size_t i = 0; i < count; ++i) {
    speeds[i] = std::max(weights[i] / largest, 0x1p-950);  // so that every time is finite
    ends[i] = weights[i] > 0 ? capacities[i] / granularity : 0;
  }
  fillToLevel(n / granularity, speeds, ends);
  for (Index& size : ends) size *= granularity;

  // The short granule at n falls to the last share that has items, or to a later one. An earlier share can
  // only help by taking a whole granule, which the last then gives up.
  if (const Index shortGranule = n % granularity; shortGranule > 0) {
    std::size_t last = count - 1;
    while (last > 0 && ends[last] == 0) --last;
    Candidate best{std::numeric_limits<double>::infinity(), 0};
    for (std::size_t i = 0; i < count; ++i) {
      const Index more = i < last ? granularity : shortGranule;
      if (weights[i] > 0 && more <= capacities[i] - ends[i])
        best = std::min(best, {static_cast<double>(ends[i] + more) / speeds[i], i});
    }
    if (best.share < last) ends[last] -= granularity - shortGranule;
    ends[best.share] += best.share < last ? granularity : shortGranule;
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
}

}  // namespace gpuctx::detail
