#include "split/cost_fit.hpp"

#include <algorithm>
#include <cmath>

#include "split/fit_equations.hpp"

// Note [Telling a slow device from dear items]
// One run cannot: each gives a long time. But when a boundary moves, the same items are timed on another
// device. So the items are cut into cells at every boundary so far, and the logarithms of the cells' cost
// factors and of the devices' speeds are fitted to all timings at once, by Gauss-Newton steps. Two priors
// settle what the timings leave open: neighbouring cells are alike, and speeds are near their weights. All
// three kinds of term have heavy tails, so that one jump in cost, one wrong weight or one stray timing is
// taken for what it is rather than smeared over the rest.

namespace gpuctx::detail {
namespace {

constexpr int cellsPerShare = 4;
constexpr int mostSteps = 24;
constexpr double longestStep = 1.5;
constexpr double smallestStep = 2e-3;
/// The usual size, in logarithms, of a weight's error and of the change in cost across all the items.
constexpr double weightError = 0.15;
constexpr double costChange = 2.0;

/// The weight of a residual in a least-squares step. Past `tail` usual sizes it pulls with a fixed force.
double weightOf(double residual, double usual, double tail) {
  return 1 / (usual * std::sqrt(usual * usual + residual * residual / (tail * tail)));
}

struct Cells {
  std::vector<Index> edges;
  std::vector<double> knownCost;  ///< of each cell

  int size() const { return static_cast<int>(knownCost.size()); }
  /// The cell that holds an item; `size()` for n.
  int at(Index item) const {
    return static_cast<int>(std::ranges::upper_bound(edges, item) - edges.begin()) - 1;
  }
};

Cells cutCells(Index n, Index granularity, const CostOf& known, std::span<const Timing> timings) {
  Cells cells{{0, n}, {}};
  bool newest = true;
  for (std::size_t i = timings.size(); i-- > 0;) {
    const Range range = timings[i].range;
    cells.edges.insert(cells.edges.end(), {range.begin, range.end});
    const Index step = range.size() / cellsPerShare / granularity * granularity;
    for (int k = 1; newest && k < cellsPerShare; ++k) cells.edges.push_back(range.begin + k * step);
    newest = newest && range.begin > 0;
  }
  std::ranges::sort(cells.edges);
  cells.edges.erase(std::ranges::unique(cells.edges).begin(), cells.edges.end());
  for (std::size_t i = 1; i < cells.edges.size(); ++i)
    cells.knownCost.push_back(known({cells.edges[i - 1], cells.edges[i]}));
  return cells;
}

}  // namespace

CostFit fitCosts(Index n, Index granularity, std::span<const double> weights, const CostOf& known,
                 std::span<const Timing> timings) {
  const Cells cells = cutCells(n, granularity, known, timings);
  const int firstSpeed = cells.size();
  const int unknowns = firstSpeed + static_cast<int>(weights.size());
  const double largest = *std::ranges::max_element(weights);
  const auto expected = [&](int speed) {
    return std::log(std::max(weights[speed - firstSpeed] / largest, 1e-12));
  };

  // Start with the weights as speeds, and the cost that the newest timing of each cell then implies.
  Eigen::VectorXd logs(unknowns);
  for (int speed = firstSpeed; speed < unknowns; ++speed) logs[speed] = expected(speed);
  std::vector<Reach> reaches;
  for (const auto& [device, range, seconds, error] : timings) {
    const Reach reach{cells.at(range.begin), cells.at(range.end), firstSpeed + static_cast<int>(device)};
    logs.segment(reach.first, reach.end - reach.first)
        .setConstant(std::log(seconds / known(range)) + logs[reach.speed]);
    reaches.push_back(reach);
  }

  for (int step = 0; step < mostSteps; ++step) {
    const Eigen::VectorXd costs =
        Eigen::ArrayXd::Map(cells.knownCost.data(), cells.size()) * logs.head(cells.size()).array().exp();
    Equations equations(costs, unknowns);
    for (std::size_t i = 0; i < timings.size(); ++i) {
      const Reach reach = reaches[i];
      const double cost = costs.segment(reach.first, reach.end - reach.first).sum();
      const double residual = std::log(cost / timings[i].seconds) - logs[reach.speed];
      equations.addTiming(reach, cost, residual, weightOf(residual, timings[i].error, 2));
    }
    for (int cell = 1; cell < cells.size(); ++cell) {
      const double apart =
          static_cast<double>(cells.edges[cell + 1] - cells.edges[cell - 1]) / 2 / static_cast<double>(n);
      const double residual = logs[cell] - logs[cell - 1];
      equations.addLink(cell, residual, weightOf(residual, costChange * std::sqrt(apart + 1e-6), 1));
    }
    for (int speed = firstSpeed; speed < unknowns; ++speed) {
      const double residual = logs[speed] - expected(speed);
      equations.addAnchor(speed, residual, weightOf(residual, weightError, 0.3));
    }
    const Eigen::VectorXd change = equations.solve();
    if (!change.allFinite()) break;
    const double length = change.lpNorm<Eigen::Infinity>();
    logs += change * (longestStep / std::max(length, longestStep));
    if (length < smallestStep) break;
  }

  const Eigen::VectorXd values = logs.array().exp();
  std::vector<double> before{0.0};
  for (int cell = 0; cell < cells.size(); ++cell)
    before.push_back(before.back() + cells.knownCost[cell] * values[cell]);
  const auto upTo = [cells, values, before, &known](Index item) {
    const int cell = cells.at(item);
    return before[cell] + (cell < cells.size() ? known({cells.edges[cell], item}) * values[cell] : 0);
  };
  return {{values.begin() + firstSpeed, values.end()},
          [upTo](Range range) { return std::max(0.0, upTo(range.end) - upTo(range.begin)); }};
}

}  // namespace gpuctx::detail
