#include "split/cost_fit.hpp"

#include <Eigen/IterativeLinearSolvers>
#include <algorithm>
#include <cmath>

#include "core/tuning.hpp"

// Note [Fitting speeds and costs]
// One run cannot distinguish a slow GPU from expensive items. But when a boundary moves, the same items are
// timed on another device. So the items are divided into cells at every boundary so far, and Gauss-Newton
// steps fit the logarithms of the cells' cost factors and of the devices' speeds to all timings at once. Two
// priors decide what the timings leave open: adjacent cells have similar factors, and speeds are near their
// weights. The loss is robust, so one jump in cost, wrong weight or outlier does not distort the rest.

namespace gpuctx::detail {
namespace {

/// The linearized problem of one Gauss-Newton step.
class LeastSquares {
 public:
  /// Starts an equation, weighted for a pseudo-Huber loss that turns linear at `threshold` times `sigma`.
  void addResidual(double residual, double sigma, double threshold) {
    scale_ = 1 / std::sqrt(sigma * std::hypot(sigma, residual / threshold));
    targets_.push_back(-scale_ * residual);
  }
  /// Sets a partial derivative of the last residual.
  void addDerivative(int unknown, double value) {
    entries_.emplace_back(static_cast<int>(targets_.size()) - 1, unknown, scale_ * value);
  }

  /// Uses conjugate gradients. A speed couples distant cells, so a sparse factorization would fill in.
  Eigen::VectorXd solve(int unknowns) const {
    Eigen::SparseMatrix<double, Eigen::RowMajor> jacobian(std::ssize(targets_), unknowns);
    jacobian.setFromTriplets(entries_.begin(), entries_.end());
    Eigen::LeastSquaresConjugateGradient<decltype(jacobian)> solver(jacobian);
    solver.setTolerance(tuning::solverTolerance).setMaxIterations(tuning::maxSolverIterations);
    return solver.solve(Eigen::VectorXd::Map(targets_.data(), jacobian.rows()));
  }

 private:
  std::vector<Eigen::Triplet<double>> entries_;
  std::vector<double> targets_;
  double scale_ = 1;
};

struct Cells {
  std::vector<Index> edges;
  std::vector<double> knownCost;  ///< of each cell

  int size() const { return static_cast<int>(knownCost.size()); }
  /// The cell that holds an item, or `size()` for n.
  int at(Index item) const {
    return static_cast<int>(std::ranges::upper_bound(edges, item) - edges.begin()) - 1;
  }
};

/// Every timed range begins and ends at an edge. The ranges of the newest split are subdivided further.
Cells makeCells(Index n, Index granularity, const CostOf& known, std::span<const Timing> timings) {
  Cells cells{{0, n}, {}};
  bool newest = true;
  for (std::size_t i = timings.size(); i-- > 0;) {
    const Range range = timings[i].range;
    cells.edges.insert(cells.edges.end(), {range.begin, range.end});
    const Index step = range.size() / tuning::cellsPerShare / granularity * granularity;
    for (int k = 1; newest && k < tuning::cellsPerShare; ++k) cells.edges.push_back(range.begin + k * step);
    newest = newest && range.begin > 0;
  }
  std::ranges::sort(cells.edges);
  cells.edges.erase(std::ranges::unique(cells.edges).begin(), cells.edges.end());
  for (std::size_t i = 1; i < cells.edges.size(); ++i)
    cells.knownCost.push_back(known({cells.edges[i - 1], cells.edges[i]}));
  return cells;
}

/// `logs` are the unknowns: the logarithms of the cells' cost factors, and then of the devices' speeds.
Eigen::VectorXd gaussNewtonStep(const Cells& cells, std::span<const Timing> timings,
                                const Eigen::VectorXd& logWeights, const Eigen::VectorXd& logs) {
  const Eigen::VectorXd costs =
      Eigen::ArrayXd::Map(cells.knownCost.data(), cells.size()) * logs.head(cells.size()).array().exp();
  LeastSquares problem;
  for (const auto& [device, range, seconds, error] : timings) {
    const int first = cells.at(range.begin);
    const int end = cells.at(range.end);
    const int speed = cells.size() + static_cast<int>(device);
    const double cost = costs.segment(first, end - first).sum();
    problem.addResidual(std::log(cost / seconds) - logs[speed], error, 2);
    for (int cell = first; cell < end; ++cell) problem.addDerivative(cell, costs[cell] / cost);
    problem.addDerivative(speed, -1);
  }
  for (int cell = 1; cell < cells.size(); ++cell) {
    const auto width = static_cast<double>(cells.edges[cell + 1] - cells.edges[cell - 1]);
    const double distance = width / 2 / static_cast<double>(cells.edges.back());
    problem.addResidual(logs[cell] - logs[cell - 1], tuning::costSigma * std::sqrt(distance + 1e-6), 1);
    problem.addDerivative(cell - 1, -1);
    problem.addDerivative(cell, 1);
  }
  for (int speed = cells.size(); speed < logs.size(); ++speed) {
    problem.addResidual(logs[speed] - logWeights[speed - cells.size()], tuning::weightSigma, 0.3);
    problem.addDerivative(speed, 1);
  }
  return problem.solve(static_cast<int>(logs.size()));
}

}  // namespace

CostFit fitCosts(Index n, Index granularity, std::span<const double> weights, const CostOf& known,
                 std::span<const Timing> timings) {
  const Cells cells = makeCells(n, granularity, known, timings);
  const auto given = Eigen::ArrayXd::Map(weights.data(), std::ssize(weights));
  const Eigen::VectorXd logWeights = (given / given.maxCoeff()).max(1e-12).log();

  // Start with the weights as speeds, and with the cost that the newest timing of each cell then implies.
  Eigen::VectorXd logs(cells.size() + logWeights.size());
  logs.tail(logWeights.size()) = logWeights;
  for (const auto& [device, range, seconds, error] : timings) {
    std::fill(logs.begin() + cells.at(range.begin), logs.begin() + cells.at(range.end),
              std::log(seconds / known(range)) + logWeights[static_cast<Index>(device)]);
  }
  for (int step = 0; step < tuning::maxFitSteps; ++step) {
    const Eigen::VectorXd change = gaussNewtonStep(cells, timings, logWeights, logs);
    if (!change.allFinite()) break;
    const double length = change.lpNorm<Eigen::Infinity>();
    logs += change * (tuning::maxFitStep / std::max(length, tuning::maxFitStep));
    if (length < tuning::minFitStep) break;
  }

  const Eigen::VectorXd values = logs.array().exp();
  std::vector<double> before{0.0};
  for (int cell = 0; cell < cells.size(); ++cell)
    before.push_back(before.back() + cells.knownCost[cell] * values[cell]);
  const auto upTo = [cells, values, before, &known](Index item) {
    const int cell = cells.at(item);
    return before[cell] + (cell < cells.size() ? known({cells.edges[cell], item}) * values[cell] : 0);
  };
  return {{values.begin() + cells.size(), values.end()},
          [upTo](Range range) { return std::max(0.0, upTo(range.end) - upTo(range.begin)); }};
}

}  // namespace gpuctx::detail
