#pragma once

// Devices and costs on a made-up clock, for the policies.

#include <gpuctx/range.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace gpuctx::test {

struct Shape {
  std::string name;
  std::function<double(double)> density;  ///< on [0, 1)
};

/// In none of these does 1% of the items hold much over 5% of the cost.
inline std::vector<Shape> shapes() {
  const auto hashed = [](double x) {
    return std::fmod(std::abs(std::sin(std::floor(x) * 12.9898) * 43758.5), 1.0);
  };
  return {
      {"uniform", [](double) { return 1.0; }},
      {"rising", [](double x) { return x; }},
      {"falling", [](double x) { return 1 - x; }},
      {"steeply rising", [](double x) { return std::pow(x, 4); }},
      {"steeply falling", [](double x) { return std::pow(1 - x, 4); }},
      {"wide spikes", [=](double x) { return hashed(x * 100) < 0.1 ? 8.0 : 1.0; }},
      {"narrow spikes", [=](double x) { return hashed(x * 5000) < 0.05 ? 30.0 : 1.0; }},
      {"bump", [](double x) { return 0.002 + std::exp(-std::pow((x - 0.5) / 0.12, 2)); }},
      {"valley", [](double x) { return std::pow(2 * x - 1, 4); }},
      {"step up", [](double x) { return x < 0.75 ? 0.002 : 1.0; }},
      {"step down", [](double x) { return x < 0.25 ? 1.0 : 0.002; }},
      {"waves", [](double x) { return 1.05 + std::sin(25 * x); }},
  };
}

class MadeUpNode {
 public:
  /// The job takes `idealSeconds` if all devices finish together.
  MadeUpNode(std::vector<double> deviceSpeeds, const Shape& shape, Index items, double idealSeconds = 0.1)
      : speeds(std::move(deviceSpeeds)), latencies(speeds.size(), 10e-6), n(items), totals_(items + 1, 0.0) {
    for (Index i = 0; i < n; ++i) {
      totals_[i + 1] = totals_[i] + shape.density((static_cast<double>(i) + 0.5) / static_cast<double>(n));
    }
    const double scale = idealSeconds * std::reduce(speeds.begin(), speeds.end()) / totals_.back();
    for (double& total : totals_) total *= scale;
  }

  double ideal() const { return totals_.back() / std::reduce(speeds.begin(), speeds.end()); }
  double exactSeconds(std::size_t device, Range range) const {
    if (range.empty()) return 0;
    const double alone = (totals_[range.end] - totals_[range.end - 1]) / itemSpeed;
    const double filled = (totals_[range.end] - totals_[range.begin]) / speeds[device];
    return latencies[device] + std::max(alone, filled + alone / 2);
  }
  double seconds(std::size_t device, Range range) {
    return exactSeconds(device, range) * std::exp(noise * normal_(random_));
  }

  std::vector<double> speeds;
  std::vector<double> latencies;
  double noise = 0;
  /// How fast one item goes by itself. The last of a range leaves the rest of its device idle.
  double itemSpeed = std::numeric_limits<double>::infinity();
  Index n;

 private:
  std::vector<double> totals_;
  std::mt19937 random_{7};
  std::normal_distribution<double> normal_;
};

/// Speeds from 1 to `ratio`, both included, in no order.
inline std::vector<double> unequalSpeeds(std::size_t count, double ratio) {
  std::vector<double> speeds(count);
  for (std::size_t i = 0; i < count; ++i) {
    speeds[i] =
        std::pow(ratio, static_cast<double>(i) / static_cast<double>(std::max<std::size_t>(1, count - 1)));
  }
  std::ranges::shuffle(speeds, std::mt19937(3));
  return speeds;
}

}  // namespace gpuctx::test
