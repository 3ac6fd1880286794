#pragma once

#include <Eigen/Core>
#include <vector>

namespace gpuctx::detail {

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
  Equations(Eigen::VectorXd cellCosts, int unknowns);

  /// `cost` is the sum of its cells' costs.
  void addTiming(Reach reach, double cost, double residual, double weight);
  /// A residual that is an unknown less the one before it.
  void addLink(int unknown, double residual, double weight);
  /// A residual that is an unknown less a constant.
  void addAnchor(int unknown, double residual, double weight);

  Eigen::VectorXd solve();

 private:
  struct Row : Reach {
    double perCost;
    double weight;
  };

  void multiply(const Eigen::VectorXd& x, Eigen::VectorXd& product);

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

}  // namespace gpuctx::detail
