// Which devices take part in a product, and which part of it each gets.

#include <gpuctx/divide.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/gemm/schedule.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

/// About what the host spends on each further device, and on each block of C.
constexpr double secondsPerPart = 150e-6;

std::vector<Range> cut(Index size, std::vector<double> weights) {
  const Index granularity = size >= 1024 * std::ssize(weights) ? 64 : 1;
  return gpuctx::divide(size, {.weights = std::move(weights), .granularity = granularity});
}

Box whole(const Problem& problem) {
  return {{{0, problem.size[m]}, {0, problem.size[n]}, {0, problem.size[k]}}};
}

Grid withoutIdle(std::vector<Worker> workers, bool isLayered) {
  std::erase_if(workers, [](const Worker& worker) { return std::ranges::any_of(worker.box, &Range::empty); });
  const bool several = workers.size() > 1;
  return {std::move(workers), isLayered && several};
}

/// Cuts are straight, so that neighbours need the same tiles and can share them.
Grid cells(const Problem& problem, std::vector<Worker> workers, std::size_t rows) {
  std::vector<double> heights(rows);
  std::vector<double> widths(workers.size() / rows);
  for (std::size_t i = 0; const Worker& worker : workers) {
    heights[i % rows] += worker.flopRate;
    widths[i++ / rows] += worker.flopRate;
  }
  const std::vector<Range> down = cut(problem.size[m], heights);
  const std::vector<Range> across = cut(problem.size[n], widths);
  for (std::size_t i = 0; i < workers.size(); ++i)
    workers[i].box = {down[i % rows], across[i / rows], whole(problem)[k]};
  return withoutIdle(std::move(workers), false);
}

Grid layers(const Problem& problem, std::vector<Worker> workers) {
  std::vector<double> weights(workers.size());
  std::ranges::transform(workers, weights.begin(), &Worker::flopRate);
  for (std::size_t i = 0; const Range& depth : cut(problem.size[k], weights))
    workers[i++].box = {whole(problem)[m], whole(problem)[n], depth};
  return withoutIdle(std::move(workers), true);
}

/// Only to compare grids by: it counts nothing as hidden.
double secondsOf(const Problem& problem, const Grid& grid) {
  const auto others = static_cast<double>(grid.workers.size() - 1);
  const auto leastBudget = static_cast<double>(std::ranges::min(grid.workers, {}, &Worker::budget).budget);
  double longest = 0;
  for (const Worker& worker : grid.workers) {
    const auto side = [&](Axis axis) { return static_cast<double>(worker.box[axis].size()); };
    const double c = side(m) * side(n);
    // A layer holds all of C, and the first takes in those of the others.
    if (grid.isLayered && 8 * c + 1024 > static_cast<double>(worker.budget))
      return std::numeric_limits<double>::infinity();
    // All work in blocks if one must, and then load at least this much.
    const double loaded = std::max((side(m) + side(n)) * side(k), 2 * c * side(k) / std::sqrt(leastBudget));
    const double elements = loaded + c * (grid.isLayered ? 1 + others : 1);
    longest = std::max(longest, c / leastBudget * secondsPerPart +
                                    c * side(k) * problem.flopsPerTerm / worker.flopRate +
                                    elements * static_cast<double>(problem.elementBytes) / worker.linkRate);
  }
  return longest + others * secondsPerPart;
}

}  // namespace

Grid chooseGrid(const Problem& problem, std::vector<Worker> workers, bool usesAll) {
  std::ranges::sort(workers, {},
                    [](const Worker& worker) { return std::pair(-worker.flopRate, worker.position); });
  Grid best{{workers.front()}};
  best.workers.front().box = whole(problem);
  double least =
      usesAll && workers.size() > 1 ? std::numeric_limits<double>::max() : secondsOf(problem, best);
  const auto consider = [&](Grid grid) {
    if (const double seconds = secondsOf(problem, grid); seconds < least)
      least = seconds, best = std::move(grid);
  };
  for (std::size_t count = std::max<std::size_t>(2, usesAll ? workers.size() : 0);
       count <= workers.size() && static_cast<double>(count - 1) * secondsPerPart < least; ++count) {
    const std::vector<Worker> fastest(workers.begin(), workers.begin() + static_cast<std::ptrdiff_t>(count));
    for (std::size_t rows = 1; rows <= count; ++rows) {
      if (count % rows == 0) consider(cells(problem, fastest, rows));
    }
    consider(layers(problem, fastest));
  }
  // One that is short of memory may cost the others more than it brings.
  const auto poorest = std::ranges::min_element(workers, {}, &Worker::budget);
  if (usesAll || poorest->budget >= std::ranges::max(workers, {}, &Worker::budget).budget / 2) return best;
  workers.erase(poorest);
  consider(chooseGrid(problem, std::move(workers), false));
  return best;
}

}  // namespace gpuctx::detail::gemm_plan
