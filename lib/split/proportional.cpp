#include "split/proportional.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <vector>

#include "split/next_granule.hpp"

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
  const int bits = sumBits - std::bit_width(weights.size());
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

}  // namespace

void divideInProportion(Index n, Index granularity, std::span<const double> weights, std::span<Index> ends) {
  const std::size_t count = weights.size();
  const double largest = *std::ranges::max_element(weights);
  std::vector<Ideal> ideals(count);
  if (!findInDoubles(n, weights, largest, ideals)) findInIntegers(n, weights, largest, ideals);

  // Round every share down. For now `ends` holds sizes.
  std::vector<NextGranule> candidates(count);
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
  const auto chosen =
      std::span(candidates).first(static_cast<std::size_t>(left / granularity) + (shortGranule > 0));
  if (!chosen.empty()) {
    selectLeast(std::span(candidates).first(candidateCount), chosen.size());
    NextGranule* last = &*std::ranges::max_element(chosen, {}, &NextGranule::share);
    if (shortGranule > 0 && last->share < lastFilled) (last = &chosen.back())->share = lastFilled;
    for (const NextGranule& up : chosen)
      ends[up.share] += shortGranule > 0 && &up == last ? shortGranule : granularity;
  }
  for (std::size_t i = 1; i < count; ++i) ends[i] += ends[i - 1];
}

}  // namespace gpuctx::detail
