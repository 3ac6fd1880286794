#include "split/cost_fit.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>

// Note [Telling a slow device from dear items]
// One run cannot: each gives a long time. But when a boundary moves, the same items are timed on another
// device. So the items are cut into cells at every boundary so far, and the logarithms of the cells' cost
// factors and of the devices' speeds are fitted to all timings at once, by Gauss-Newton steps. Two priors
// settle what the timings leave open: neighbouring cells are alike, and speeds are near their weights. All
// three kinds of term have heavy tails, so that one jump in cost, one wrong weight or one stray timing is
// taken for what it is rather than smeared over the rest.
//
// Note [Solving in linear time]
// A device's speed ties together all the cells that it has held. With many devices these lie far apart, and a
// factorization fills in. So each step is solved by conjugate gradients, and the matrix is never formed: a
// timing covers consecutive cells, so running sums apply it in constant time. The preconditioner is
// tridiagonal: the priors as they are, and the timings lumped on the diagonal. With many devices a step is
// cut short, and the next one goes on from there.

namespace gpuctx::detail {
namespace {

constexpr int cellsPerShare = 4;
constexpr int mostSteps = 24;
constexpr double longestStep = 1.5;
constexpr double smallestStep = 2e-3;
/// A step's solver stops when this part of the error is left, or when its rounds times the unknowns reach the
/// effort.
constexpr double errorLeft = 1e-8;
constexpr Eigen::Index effortPerDevice = 400;
constexpr Eigen::Index leastEffort = 20'000;
/// The usual size, in logarithms, of a weight's error and of the change in cost across all the items.
constexpr double weightError = 0.15;
constexpr double costChange = 2.0;

/// The weight of a residual in a least-squares step. Past `tail` usual sizes it pulls with a fixed force.
double weightOf(double residual, double usual, double tail) {
  return 1 / (usual * std::sqrt(usual * usual + residual * residual / (tail * tail)));
}

/// The unknowns that a timing depends on: the cells in [first, end), and a speed.
struct Reach {
  int first;
  int end;
  int speed;
};

/// The normal equations of a weighted least-squares step, in the cells and then the speeds. See Note [Solving
/// in linear time].
class Equations {
 public:
  Equations(Eigen::VectorXd cellCosts, int unknowns)
      : costs_(std::move(cellCosts)),
        gradient_(Eigen::VectorXd::Zero(unknowns)),
        anchors_(Eigen::VectorXd::Constant(unknowns, 1e-6)),
        links_(Eigen::VectorXd::Zero(unknowns)),
        lumped_(Eigen::VectorXd::Zero(unknowns)),
        sums_(costs_.size() + 1),
        steps_(costs_.size() + 1) {}

  /// `cost` is the sum of its cells' costs.
  void addTiming(Reach reach, double cost, double residual, double weight) {
    rows_.push_back({reach, 1 / cost, weight});
    for (int cell = reach.first; cell < reach.end; ++cell) {
      const double pull = costs_[cell] * (weight / cost);
      gradient_[cell] -= pull * residual;
      lumped_[cell] += pull;
    }
    gradient_[reach.speed] += weight * residual;
    lumped_[reach.speed] += weight;
  }

  /// A residual that is an unknown less the one before it.
  void addLink(int unknown, double residual, double weight) {
    links_[unknown] = weight;
    gradient_[unknown] -= weight * residual;
    gradient_[unknown - 1] += weight * residual;
  }

  /// A residual that is an unknown less a constant.
  void addAnchor(int unknown, double residual, double weight) {
    anchors_[unknown] += weight;
    gradient_[unknown] -= weight * residual;
  }

  Eigen::VectorXd solve() {
    const Eigen::Index size = gradient_.size();
    // The preconditioner, as L D L' with -carry below the diagonal of L.
    Eigen::VectorXd pivots = anchors_ + lumped_ + links_;
    Eigen::VectorXd carry = Eigen::VectorXd::Zero(size);
    for (Eigen::Index i = 1; i < size; ++i) {
      pivots[i - 1] += links_[i];
      carry[i] = links_[i] / pivots[i - 1];
      pivots[i] -= carry[i] * links_[i];
    }
    pivots = pivots.cwiseInverse();

    Eigen::VectorXd solution = Eigen::VectorXd::Zero(size);
    Eigen::VectorXd direction = solution;
    Eigen::VectorXd residual = gradient_;
    Eigen::VectorXd work(size);
    double error = 1;
    double goal = 0;
    const Eigen::Index rounds = (leastEffort + effortPerDevice * (size - costs_.size())) / size;
    for (Eigen::Index round = 0; round < rounds; ++round) {
      double last = 0;
      for (Eigen::Index i = 0; i < size; ++i) work[i] = last = residual[i] + carry[i] * last;
      last = 0;
      for (Eigen::Index i = size; i-- > 0;) {
        work[i] = work[i] * pivots[i] + last;
        last = carry[i] * work[i];
      }
      const double before = std::exchange(error, residual.dot(work));
      if (round == 0) goal = error * errorLeft;
      if (!(error > goal)) break;
      direction = work + error / before * direction;
      multiply(direction, work);
      const double length = error / direction.dot(work);
      solution += length * direction;
      residual -= length * work;
    }
    return solution;
  }

 private:
  struct Row : Reach {
    double perCost;
    double weight;
  };

  void multiply(const Eigen::VectorXd& x, Eigen::VectorXd& product) {
    const Eigen::Index cells = costs_.size();
    double sum = sums_[0] = 0;
    for (Eigen::Index cell = 0; cell < cells; ++cell) sums_[cell + 1] = sum += costs_[cell] * x[cell];
    product = anchors_.cwiseProduct(x);
    steps_.setZero();
    for (const Row& row : rows_) {
      const double pull = row.weight * ((sums_[row.end] - sums_[row.first]) * row.perCost - x[row.speed]);
      steps_[row.first] += pull * row.perCost;
      steps_[row.end] -= pull * row.perCost;
      product[row.speed] -= pull;
    }
    sum = 0;
    double tension = 0;
    for (Eigen::Index cell = 0; cell < cells; ++cell) {
      const double next = links_[cell + 1] * (x[cell + 1] - x[cell]);
      sum += steps_[cell];
      product[cell] += costs_[cell] * sum + std::exchange(tension, next) - next;
    }
  }

  Eigen::VectorXd costs_;
  Eigen::VectorXd gradient_;
  Eigen::VectorXd anchors_;
  Eigen::VectorXd links_;
  Eigen::VectorXd lumped_;  ///< the timings' part of the matrix, as a diagonal
  std::vector<Row> rows_;
  /// For `multiply`: a running sum over the cells, and how the timings' pull changes from one cell to the
  /// next.
  Eigen::VectorXd sums_;
  Eigen::VectorXd steps_;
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
