#include <numeric>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

/// The usual hand-written way: one pass, closing a share when it has its part of the non-zeros.
std::vector<Range> byScanning(const std::vector<Index>& starts, const std::vector<double>& weights) {
  const double perWeight = static_cast<double>(starts.back()) / std::reduce(weights.begin(), weights.end());
  std::vector<Range> ranges;
  double target = 0;
  Index row = 0;
  for (const double weight : weights) {
    const auto until = static_cast<Index>(target += weight * perWeight);
    const Index begin = row;
    while (row + 1 < std::ssize(starts) && starts[row] < until) ++row;
    ranges.push_back({begin, row});
  }
  return ranges;
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices(std::vector(8, 16));
  for (const Index n : {Index{1'000'003}, std::numeric_limits<Index>::max()}) {
    verify(gpus.split(n).range().size() == n, "the cover");
    bench.add({fmt::format("split({:.0e}) over {} devices", static_cast<double>(n), gpus.activeGPUs().size()),
               "ns", timeEach(100'000, [&] { keep(gpus.split(n)[0].range.end); }) * 1e9});
  }

  constexpr Index rows = 100'000'000;
  std::vector<Index> starts(rows + 1, 0);
  for (Index row = 0; row < rows; ++row)
    starts[row + 1] = starts[row] + (row < rows / 10 ? 80 : 1 + row * 7919 % 9);
  SplitOptions options{.weights = std::vector<double>(64), .runningCosts = starts};
  for (int i = 0; i < 64; ++i) options.weights[i] = 1 + i % 7;
  const auto finish = [&](const std::vector<Range>& ranges) {
    double latest = 0;
    for (int i = 0; i < 64; ++i)
      latest = std::max(latest, options.runningCosts.cost(ranges[i]) / options.weights[i]);
    return latest;
  };
  std::vector<Range> ours;
  std::vector<Range> theirs;
  // The peer's pass empties the caches before each of our turns.
  const auto times = timeInTurns(
      7, {[&] { ours = divide(rows, options); }, [&] { theirs = byScanning(starts, options.weights); }});
  verify(ours.back().end == rows && finish(ours) <= finish(theirs), "the split by running total");
  bench.add({"1e8 rows by running total over 64 devices", "ms", times[0] * 1e3, "one pass over the rows",
             times[1] * 1e3});
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does it cost to make a split?", measure);
}
