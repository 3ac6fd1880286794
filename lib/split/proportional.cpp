#include "split/proportional.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/scratch.hpp"

// Note [Exact shares]
// A share's ideal size n * w / W needs more digits than a double has. So the weights become integers whose
// sum has at most 114 bits, which loses nothing unless they lie some 2^50 apart. A quotient q is estimated in
// floating point, to within 2^13. The remainder n * w - q * W is then below 2^127 in size, so wrapping
// 128-bit arithmetic gives it exactly, although neither product fits; and the remainder corrects q.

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

/// Good to 2^-50 of the sum of the weights, and several times cheaper than the exact conversion.
double roughly(Wide value) { return static_cast<double>(static_cast<std::int64_t>(value >> 52)); }

struct Candidate {
  double overtime;  ///< how far past the ideal finish the share would run if it were rounded up
  std::size_t share;

  bool operator<(const Candidate& other) const {
    return overtime < other.overtime || (overtime == other.overtime && share < other.share);
  }
};

}  // namespace

void divideInProportion(Index n, Index granularity, std::span<const double> weights, std::span<Index> ends) {
  const std::size_t count = weights.size();
  const double largest = *std::ranges::max_element(weights);
  const int top = exponentOf(largest);
  const int bits = sumBits - static_cast<int>(std::bit_width(count));
  Scratch<Wide> integers(count);
  Wide total = 0;
  for (std::size_t i = 0; i < count; ++i)
    total += integers[i] = weights[i] > 0 ? toInteger(weights[i], top, bits) : 0;
  const double idealOfLargest = static_cast<double>(n) * (static_cast<double>(toInteger(largest, top, bits)) /
                                                          static_cast<double>(total));
  const double perUnit = 1 / std::max(1.0, roughly(total));

  // Round every share down. For now `ends` holds sizes.
  Scratch<Candidate> candidates(count);
  std::size_t candidateCount = 0;
  std::size_t lastFilled = 0;
  Index left = n;
  for (std::size_t i = 0; i < count; ++i) {
    const double relative = weights[i] / largest;
    auto quotient = static_cast<Index>(std::min(idealOfLargest * relative, 0x1.fffffffffffffp62));
    auto remainder =
        static_cast<SignedWide>(static_cast<Wide>(n) * integers[i] - static_cast<Wide>(quotient) * total);
    if (const auto divisor = static_cast<SignedWide>(total); remainder < 0 || remainder >= divisor) {
      const SignedWide correction = (remainder < 0 ? remainder - divisor + 1 : remainder) / divisor;
      quotient += static_cast<Index>(correction);
      remainder -= correction * divisor;
    }
    const Index spare = quotient % granularity;
    ends[i] = quotient - spare;
    left -= ends[i];
    if (ends[i] > 0) lastFilled = i;
    if (spare == 0 && remainder == 0) continue;
    const double fraction = roughly(static_cast<Wide>(remainder)) * perUnit;
    // A fraction this small may stem from a weight's dropped bits; rounding it up is the last resort.
    const bool doubtful = spare == 0 && fraction < 0x1p-30;
    candidates[candidateCount++] = {doubtful
                                        ? std::numeric_limits<double>::infinity()
                                        : (static_cast<double>(granularity - spare) - fraction) / relative,
                                    i};
  }

  // Round up as many as there are granules left. The short granule at n must fall to the last share that
  // has items, which therefore has to be among those rounded up.
  const Index shortGranule = left % granularity;
  const auto chosen = candidates.first(static_cast<std::size_t>(left / granularity) + (shortGranule > 0));
  if (!chosen.empty()) {
    std::nth_element(chosen.begin(), chosen.end() - 1,
                     chosen.begin() + static_cast<std::ptrdiff_t>(candidateCount));
    Candidate* last = &*std::ranges::max_element(chosen, {}, &Candidate::share);
    if (shortGranule > 0 && last->share < lastFilled) (last = &chosen.back())->share = lastFilled;
    for (const Candidate& up : chosen)
      ends[up.share] += shortGranule > 0 && &up == last ? shortGranule : granularity;
  }
  for (std::size_t i = 1; i < count; ++i) ends[i] += ends[i - 1];
}

}  // namespace gpuctx::detail
