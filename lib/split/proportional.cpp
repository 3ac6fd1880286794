#include "split/proportional.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

// Note [Exact shares]
// For a huge n, a share's ideal size n * w / W needs more digits than a double has. So the weights are scaled
// to integers whose sum has at most 114 bits, which is exact unless they differ by a factor of about 2^50. A
// quotient q is estimated in floating point, to within 2^13. The magnitude of the remainder n * w - q * W is
// then below 2^127, so wrapping 128-bit arithmetic computes it exactly, although neither product fits. The
// remainder corrects q.

namespace gpuctx::detail {
namespace {

__extension__ using UInt128 = unsigned __int128;
__extension__ using Int128 = __int128;

struct IdealSize {
  Index whole;
  bool hasFraction;  ///< false if it is so small that it may come from the rounding of the weights
};

/// See Note [Exact shares].
std::vector<IdealSize> idealSizes(Index n, std::span<const double> weights, int maxExponent) {
  constexpr int sumBits = 114;
  const int shift = sumBits - std::bit_width(weights.size()) - 1 - maxExponent;
  Int128 total = 0;
  for (const double weight : weights) total += static_cast<Int128>(std::scalbn(weight, shift));
  const auto roundedTotal = static_cast<double>(total);

  std::vector<IdealSize> sizes(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double weight = std::scalbn(weights[i], shift);
    const double estimate = static_cast<double>(n) * (weight / roundedTotal);
    const auto quotient = static_cast<Index>(std::min(estimate, 0x1.fffffffffffffp62));
    const UInt128 product = quotient * static_cast<UInt128>(total);
    auto remainder = static_cast<Int128>(n * static_cast<UInt128>(weight) - product);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): at least one weight is positive
    const auto correction = static_cast<Index>(remainder / total) - (remainder % total < 0 ? 1 : 0);
    remainder -= correction * total;
    sizes[i] = {quotient + correction, remainder > (total >> 30)};
  }
  return sizes;
}

/// A share that may be rounded up.
struct Candidate {
  double time;  ///< when it would then finish
  std::size_t share;

  auto operator<=>(const Candidate&) const = default;
};

}  // namespace

void divideInProportion(Index n, Index granularity, std::span<const double> weights, std::span<Index> ends) {
  const int maxExponent = std::ilogb(std::ranges::max(weights));
  const std::span<Index> sizes = ends;

  // Round every share down.
  std::vector<Candidate> candidates;
  candidates.reserve(weights.size());
  std::size_t lastNonEmpty = 0;
  Index left = n;
  for (std::size_t i = 0; const auto [whole, hasFraction] : idealSizes(n, weights, maxExponent)) {
    const Index excess = whole % granularity;
    sizes[i] = whole - excess;
    left -= sizes[i];
    if (sizes[i] > 0) lastNonEmpty = i;
    const double roundedUp = static_cast<double>(sizes[i]) + static_cast<double>(granularity);
    if (excess > 0 || hasFraction)
      candidates.push_back({roundedUp / std::scalbn(weights[i], -maxExponent), i});
    ++i;
  }

  // Round up as many shares as there are granules left. A partial granule at n must go to the last share that
  // has items, so that share has to be among them.
  const Index partial = left % granularity;
  std::ranges::sort(candidates);
  candidates.resize(left / granularity + (partial > 0 ? 1 : 0));
  if (partial > 0) {
    auto last = std::ranges::max_element(candidates, {}, &Candidate::share);
    if (last->share < lastNonEmpty) last = std::prev(candidates.end());
    sizes[std::max(last->share, lastNonEmpty)] += partial;
    candidates.erase(last);
  }
  for (const Candidate& candidate : candidates) sizes[candidate.share] += granularity;
  std::partial_sum(sizes.begin(), sizes.end(), ends.begin());
}

}  // namespace gpuctx::detail
