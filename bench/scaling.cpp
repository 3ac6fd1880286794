#include <cmath>

#include "support/chart.hpp"
#include "support/workload.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

constexpr double seconds = 0.05;
constexpr Index itemsPerDevice = 125'000;

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices(std::vector(8, 16));
  const auto all = static_cast<int>(gpus.activeGPUs().size());
  const Workload even(uniform(), itemsPerDevice * all, seconds);
  const Workload rising(usualShapes()[1], itemsPerDevice * all, seconds);
  std::vector<Series> series{{"ideal, by score", {}},
                             {"strong, uniform costs, run", {}},
                             {"weak, uniform costs, run", {}},
                             {"strong, rising costs, parallelFor", {}},
                             {"strong, rising costs, equal split", {}}};
  std::vector<Sample> alone;
  for (int count = 1; count <= all; ++count) {
    gpus.setActiveGPUs(count);
    double speed = 0;
    for (const Device& device : gpus.activeDevices()) speed += device.computePerf();
    speed /= (*gpus.activeDevices().begin()).computePerf();
    // It grows with the devices' speed, so its time should stay the same.
    const Workload growing(uniform(), std::llround(itemsPerDevice * speed), seconds);
    const std::vector<Action> ways{
        [&] { gpus.run(gpus.split(even.n), even); }, [&] { gpus.run(gpus.split(growing.n), growing); },
        [&] { gpus.parallelFor(rising.n, rising); },
        [&] { gpus.run(gpus.split(rising.n, {.weights = std::vector(count, 1.0)}), rising); }};
    even.verify(ways[0]);
    growing.verify(ways[1]);
    rising.verify(ways[2]);
    const std::vector<Sample> times = timeInTurns(3, ways);
    if (count == 1) alone = times;
    series[0].values.push_back(speed);
    for (std::size_t way = 0; way < ways.size(); ++way) {
      const Sample ideal = alone[way] * (way == 1 ? 1 : 1 / speed);
      series[way + 1].values.push_back(speed * ideal.median() / times[way].median());
      bench.add(
          {fmt::format("{}: {}", count, series[way + 1].name), "ms", times[way] * 1e3, "ideal", ideal * 1e3});
    }
  }
  if (!bench.option("--chart").empty()) drawSpeedUps(bench.option("--chart"), bench.machine(), series);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv,
                     "How does this node scale from one device to all? The ratio is the efficiency.", measure,
                     {{"--chart", "Draw the speed-ups in this SVG file"}});
}
