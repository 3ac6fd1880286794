#include "split/fit_equations.hpp"

#include <utility>

// Note [Solving in linear time]
// A device's speed ties together all the cells that it has held. With many devices these lie far apart, and a
// factorization fills in. So each step is solved by conjugate gradients, and the matrix is never formed: a
// timing covers consecutive cells, so running sums apply it in constant time. The preconditioner is
// tridiagonal: the priors as they are, and the timings lumped on the diagonal. With many devices a step is
// cut short, and the next one goes on from there.

namespace gpuctx::detail {
namespace {

/// A step's solver stops when this part of the error is left, or when its rounds times the unknowns reach the
/// effort.
constexpr double errorLeft = 1e-8;
constexpr Eigen::Index effortPerDevice = 400;
constexpr Eigen::Index leastEffort = 20'000;

}  // namespace

Equations::Equations(Eigen::VectorXd cellCosts, int unknowns)
    : costs_(std::move(cellCosts)),
      gradient_(Eigen::VectorXd::Zero(unknowns)),
      anchors_(Eigen::VectorXd::Constant(unknowns, 1e-6)),
      links_(Eigen::VectorXd::Zero(unknowns)),
      lumped_(Eigen::VectorXd::Zero(unknowns)),
      sums_(costs_.size() + 1),
      steps_(costs_.size() + 1) {}

void Equations::addTiming(Reach reach, double cost, double residual, double weight) {
  rows_.push_back({reach, 1 / cost, weight});
  for (int cell = reach.first; cell < reach.end; ++cell) {
    const double pull = costs_[cell] * (weight / cost);
    gradient_[cell] -= pull * residual;
    lumped_[cell] += pull;
  }
  gradient_[reach.speed] += weight * residual;
  lumped_[reach.speed] += weight;
}

void Equations::addLink(int unknown, double residual, double weight) {
  links_[unknown] = weight;
  gradient_[unknown] -= weight * residual;
  gradient_[unknown - 1] += weight * residual;
}

void Equations::addAnchor(int unknown, double residual, double weight) {
  anchors_[unknown] += weight;
  gradient_[unknown] -= weight * residual;
}

Eigen::VectorXd Equations::solve() {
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

void Equations::multiply(const Eigen::VectorXd& x, Eigen::VectorXd& product) {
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

}  // namespace gpuctx::detail
