#include "split/filling.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "split/next_granule.hpp"

namespace gpuctx::detail {
namespace {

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

  std::vector<NextGranule> candidates(static_cast<std::size_t>(low.missing - high.missing));
  for (std::size_t i = 0, count = 0; i < sizes.size(); ++i) {
    const Index most = sizeAt(high.time, i);
    sizes[i] = sizeAt(low.time, i);
    for (Index size = sizes[i]; size < most;)
      candidates[count++] = {static_cast<double>(++size) / speeds[i], i};
  }
  const auto chosen = std::span(candidates).first(static_cast<std::size_t>(low.missing));
  selectLeast(candidates, chosen.size());
  for (const NextGranule& granule : chosen) ++sizes[granule.share];
}

}  // namespace

void divideWithinCapacities(Index n, Index granularity, std::span<const double> weights,
                            std::span<const Index> capacities, std::span<Index> ends) {
  const std::size_t count = weights.size();
  const double largest = *std::ranges::max_element(weights);
  std::vector<double> speeds(count);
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
    NextGranule best{std::numeric_limits<double>::infinity(), 0};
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
