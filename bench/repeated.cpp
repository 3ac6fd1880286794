#include "support/workload.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

/// The fraction of the items that have changed their device.
double moved(const Split& before, const Split& after) {
  Index kept = 0;
  for (const auto [device, range] : before) {
    const Range now = after.rangeOf(device);
    kept += std::max<Index>(0, std::min(range.end, now.end) - std::max(range.begin, now.begin));
  }
  return 1 - static_cast<double>(kept) / static_cast<double>(before.range().size());
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({64, 32, 16, 8});
  Sample rebalanceTimes;
  forEachWorkload([&](const Workload& work) {
    work.verify([&] { gpus.run(gpus.split(work.n), work); });
    Balancer balancer(work.n);
    std::vector<double> seconds;
    double maxMoved = 0;
    for (int run = 1; run <= 20; ++run) {
      const Split before = balancer.split();
      seconds.push_back(secondsOf([&] { balancer.run(work); }));
      const double time = secondsOf([&] { balancer.rebalance(); });
      if (balancer.split() != before) rebalanceTimes.values.push_back(time);
      if (run >= 15) maxMoved = std::max(maxMoved, moved(before, balancer.split()));
    }
    work.verify([&] { balancer.run(work); });
    const Sample ideal = work.ideal();
    const auto at = [&](int run) { return ideal.median() / seconds[run - 1]; };
    bench.add({work.name + ", runs 15 to 20", "ms", Sample{{seconds.begin() + 14, seconds.end()}} * 1e3,
               "ideal", ideal * 1e3,
               fmt::format("run 1: {:.3f}, 6: {:.3f}, 15: {:.3f}; then moves at most {:.2f}%", at(1), at(6),
                           at(15), 100 * maxMoved)});
  });
  if (!rebalanceTimes.values.empty())
    bench.add({"a rebalance() that moves the split", "us", rebalanceTimes * 1e6});
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How soon does a Balancer come near the ideal, and does it stay?", measure);
}
