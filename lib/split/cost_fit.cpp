#include "split/cost_fit.hpp"

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cmath>

// Note [Telling a slow device from dear items]
// One run cannot: each gives a long time. But when a boundary moves, the same items are timed on another
// device. So the items are cut into cells at every boundary so far, and the logarithms of the cells' cost
// factors and of the devices' speeds are fitted to all timings at once, by Gauss-Newton steps. Two priors
// settle what the timings leave open: neighbouring cells are alike, and speeds are near their weights. All
// three kinds of term have heavy tails, so that one jump in cost, one wrong weight or one stray timing is
// taken for what it is rather than smeared over the rest. Each timing touches few cells, so the work grows
// with the devices.

namespace gpuctx::detail {
namespace {

constexpr int cellsPerShare = 4;
constexpr int mostSteps = 24;
constexpr double longestStep = 1.5;
constexpr double smallestStep = 2e-3;
/// The usual size, in logarithms, of a weight's error and of the change in cost across all the items.
constexpr double weightError = 0.15;
constexpr double costChange = 2.0;

/// The normal equations of a weighted least-squares step.
class Equations {
 public:
  using Term = std::pair<int, double>;

  explicit Equations(int unknowns) : gradient_(Eigen::VectorXd::Zero(unknowns)) {
    for (int i = 0; i < unknowns; ++i) entries_.emplace_back(i, i, 1e-6);
  }

  /// A residual, its usual size, and its derivatives. Past `tail` usual sizes it pulls with a fixed force.
  void add(double residual, double usual, double tail, std::span<const Term> terms) {
    const double weight = 1 / (usual * std::hypot(usual, residual / tail));
    for (const auto& [row, slope] : terms) {
      gradient_[row] -= weight * slope * residual;
      for (const auto& [column, other] : terms) {
        if (column <= row) entries_.emplace_back(row, column, weight * slope * other);
      }
    }
  }

  Eigen::VectorXd solve() const {
    Eigen::SparseMatrix<double> matrix(gradient_.size(), gradient_.size());
    matrix.setFromTriplets(entries_.begin(), entries_.end());
    const Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> factors(matrix);
    if (factors.info() != Eigen::Success) return Eigen::VectorXd::Zero(gradient_.size());
    return factors.solve(gradient_);
  }

 private:
  std::vector<Eigen::Triplet<double>> entries_;
  Eigen::VectorXd gradient_;
};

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
  const auto speedOf = [&](const Timing& timing) { return firstSpeed + static_cast<int>(timing.device); };
  const double largest = *std::ranges::max_element(weights);
  const auto expected = [&](int speed) {
    return std::log(std::max(weights[speed - firstSpeed] / largest, 1e-12));
  };

  // Start with the weights as speeds, and the cost that the newest timing of each cell then implies.
  Eigen::VectorXd logs(unknowns);
  for (int speed = firstSpeed; speed < unknowns; ++speed) logs[speed] = expected(speed);
  for (const Timing& timing : timings) {
    const int first = cells.at(timing.range.begin);
    logs.segment(first, cells.at(timing.range.end) - first)
        .setConstant(std::log(timing.seconds / known(timing.range)) + logs[speedOf(timing)]);
  }

  std::vector<Equations::Term> terms;
  for (int step = 0; step < mostSteps; ++step) {
    Equations equations(unknowns);
    for (const Timing& timing : timings) {
      terms.clear();
      double cost = 0;
      for (int cell = cells.at(timing.range.begin); cells.edges[cell] < timing.range.end; ++cell) {
        cost += terms.emplace_back(cell, cells.knownCost[cell] * std::exp(logs[cell])).second;
      }
      for (auto& term : terms) term.second /= cost;
      terms.emplace_back(speedOf(timing), -1);
      equations.add(std::log(cost / timing.seconds) - logs[speedOf(timing)], timing.error, 2, terms);
    }
    for (int cell = 1; cell < cells.size(); ++cell) {
      const double apart =
          static_cast<double>(cells.edges[cell + 1] - cells.edges[cell - 1]) / 2 / static_cast<double>(n);
      terms = {{cell, 1}, {cell - 1, -1}};
      equations.add(logs[cell] - logs[cell - 1], costChange * std::sqrt(apart + 1e-6), 1, terms);
    }
    for (int speed = firstSpeed; speed < unknowns; ++speed) {
      terms = {{speed, 1}};
      equations.add(logs[speed] - expected(speed), weightError, 0.3, terms);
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
