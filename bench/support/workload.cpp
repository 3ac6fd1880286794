#include "support/workload.hpp"

#include <cmath>
#include <numeric>
#include <random>

namespace gpuctx::bench {
namespace {

double totalScore(Score score) {
  double total = 0;
  for (const Device& device : GpuContext::instance().activeDevices()) total += device.score(score);
  return total;
}

Device& fastestActive(Score score) {
  const DeviceList devices = GpuContext::instance().activeDevices();
  return *std::ranges::max_element(devices, {}, [&](const Device& device) { return device.score(score); });
}

std::vector<int> stepsOf(const Shape& shape, Index n, double seconds) {
  std::vector<double> density(n);
  for (Index i = 0; i < n; ++i)
    density[i] = shape.density((static_cast<double>(i) + 0.5) / static_cast<double>(n));
  const double scale =
      seconds * totalScore(Score::fp32) / 2 / threadsPerItem / std::reduce(density.begin(), density.end());
  std::vector<int> steps(n);
  // A float counts exactly up to 2^24.
  std::ranges::transform(density, steps.begin(),
                         [&](double d) { return static_cast<int>(std::clamp(d * scale, 1.0, 0x1p24)); });
  return steps;
}

/// `height` in a random `fraction` of `cells` equal cells, and 1 elsewhere.
Shape spikes(std::string name, int cells, double fraction, double height) {
  std::vector<double> levels(cells, 1.0);
  std::fill_n(levels.begin(), static_cast<int>(cells * fraction), height);
  std::ranges::shuffle(levels, std::mt19937(cells));
  return {std::move(name), [=](double x) { return levels[static_cast<std::size_t>(x * cells)]; }};
}

}  // namespace

Shape uniform() {
  return {"uniform", [](double) { return 1.0; }};
}

std::vector<Shape> usualShapes() {
  return {uniform(),
          {"rising", [](double x) { return x; }},
          {"falling", [](double x) { return 1 - x; }},
          spikes("spiky", 100, 0.1, 8),
          spikes("finely spiky", 4000, 0.05, 16)};
}

std::vector<Shape> extremeShapes() {
  return {{"first fifth expensive", [](double x) { return x < 0.2 ? 1 : 0.002; }},
          {"middle 5% expensive", [](double x) { return std::abs(x - 0.5) < 0.025 ? 1 : 0.002; }},
          {"last 1% half the cost", [](double x) { return x < 0.99 ? 1.0 : 99.0; }}};
}

Workload::Workload(std::string label, Index items, std::vector<int> steps)
    : name(std::move(label)),
      n(items),
      costs(steps.begin(), steps.end()),
      data_([items, steps = std::move(steps)](Device& device) {
        return OnDevice{{device, steps}, {device, items}};
      }) {}

Workload::Workload(const Shape& shape, Index items, double seconds)
    : Workload(shape.name, items, stepsOf(shape, items, seconds)) {}

Workload Workload::mandelbrot() {
  Workload image("Mandelbrot", mandelbrotRows, {});
  image.score = Score::fp64;
  image.costs = image.countsAfter([&] { image.runAlone(); });
  return image;
}

void Workload::operator()(Device& device, Range range) const {
  const OnDevice& data = data_[device];
  if (data.steps.empty()) return launchMandelbrot(range, data.counts.data(), device.stream());
  launchSteps(range, data.steps.data(), data.counts.data(), device.stream());
}

std::vector<double> Workload::countsAfter(const Action& way) const {
  GpuContext& gpus = GpuContext::instance();
  gpus.forEachActive(
      [&](Device& device) { check(cudaMemset(data_[device].counts.data(), 0, n * sizeof(Count))); });
  gpus.synchronize();
  way();
  std::vector<double> totals(n);
  std::vector<Count> counts(n);
  gpus.forEachActive([&](Device& device) {
    data_[device].counts.copyTo(counts);
    for (Index i = 0; i < n; ++i) totals[i] += static_cast<double>(counts[i]);
  });
  return totals;
}

void Workload::verify(const Action& way) const { bench::verify(countsAfter(way) == costs, name); }

void Workload::runAlone() const {
  GpuContext::instance().run(Split({{fastestActive(score).id(), {0, n}}}), *this);
}

Sample Workload::ideal() const {
  return timeInTurns(1, {[&] { runAlone(); }})[0] * (fastestActive(score).score(score) / totalScore(score));
}

void forEachWorkload(const std::function<void(const Workload&)>& action) {
  constexpr Index items = 1'000'000;
  constexpr double seconds = 0.1;
  for (const Shape& shape : usualShapes()) action(Workload(shape, items, seconds));
  action(Workload::mandelbrot());
  for (const Shape& shape : usualShapes()) {
    action(Workload({shape.name + ", 100,000 items", shape.density}, items / 10, seconds));
  }
  action(Workload({"extreme: uniform, 10,000 items", uniform().density}, items / 100, seconds));
  for (const Shape& shape : extremeShapes())
    action(Workload({"extreme: " + shape.name, shape.density}, items, seconds));
}

}  // namespace gpuctx::bench
