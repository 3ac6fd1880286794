// Conjugate gradients with a diagonal preconditioner, on all GPUs. The host blocks once per step, to read
// the norm of the residual.

#include <gpuctx/linalg.hpp>

#include <cmath>
#include <iostream>
#include <vector>

using namespace gpuctx;
using Vector = SpreadArray<double>;

namespace {

/// Solves A x = r starting from x = 0, and leaves the residual in r. Returns the number of steps.
int solve(SparseMatrix<double>& a, const Vector& inverseDiagonal, Vector& r, Vector& x) {
  Vector z(a.rowSplit());
  Vector p(a.rowSplit());
  Vector q(a.rowSplit());
  const double enough = 1e-12 * norm(r).value();
  DeviceScalar<double> rho = 1;
  int step = 0;
  for (; step < a.rows() && norm(r).value() > enough; ++step) {
    multiplyElements(inverseDiagonal, r, z);
    const DeviceScalar<double> next = dot(r, z);
    axpby(1, z, next / rho, p);
    rho = next;
    a.multiply(1, p, 0, q);
    const DeviceScalar<double> alpha = rho / dot(p, q);
    axpby(alpha, p, 1, x);
    axpby(-alpha, q, 1, r);
  }
  return step;
}

}  // namespace

int main() {
  // Diffusion with uneven absorption, on a square grid.
  constexpr int side = 200;
  constexpr int n = side * side;
  std::vector<int> starts{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> inverses;
  std::vector<double> exact;
  for (int i = 0; i < n; ++i) {
    const double diagonal = 4.1 + i % 7;
    for (const int j : {i - side, i % side > 0 ? i - 1 : -1, i, (i + 1) % side > 0 ? i + 1 : -1, i + side}) {
      if (j < 0 || j >= n) continue;
      columns.push_back(j);
      values.push_back(j == i ? diagonal : -1);
    }
    starts.push_back(static_cast<int>(columns.size()));
    inverses.push_back(1 / diagonal);
    exact.push_back(std::sin(i));
  }

  // Passing weights forces the use of all devices. By default a matrix this small uses one, which is faster.
  const std::vector weights(GpuContext::instance().activeGPUs().size(), 1.0);
  SparseMatrix<double> a(n, n, starts, columns, values, {weights});
  Vector inverseDiagonal(a.rowSplit());
  Vector solution(a.rowSplit());
  Vector r(a.rowSplit());
  Vector x(a.rowSplit());
  inverseDiagonal.scatter(inverses);
  solution.scatter(exact);
  a.multiply(1, solution, 0, r);

  const int steps = solve(a, inverseDiagonal, r, x);
  axpby(-1, solution, 1, x);
  const double error = (norm(x) / norm(solution)).value();
  std::cout << steps << " steps; relative error " << error << '\n';
  return error < 1e-10 ? 0 : 1;
}
