#include "linalg/gemm/grid.hpp"

#include <gpuctx/divide.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/tuning.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

std::vector<Range> splitAxis(Index size, std::vector<double> weights) {
  const Index granularity = size >= 1024 * std::ssize(weights) ? 64 : 1;
  return gpuctx::divide(size, {.weights = std::move(weights), .granularity = granularity});
}

Box wholeBox(const Problem& problem) {
  return {{{0, problem.size[m]}, {0, problem.size[n]}, {0, problem.size[k]}}};
}

Grid withoutIdle(std::vector<Worker> workers, bool isLayered) {
  std::erase_if(workers, [](const Worker& worker) { return std::ranges::any_of(worker.box, &Range::empty); });
  const bool several = workers.size() > 1;
  return {std::move(workers), isLayered && several};
}

/// All workers in a row or column of the grid get the same range, so that they can share tiles of A or B.
Grid gridOverC(const Problem& problem, std::vector<Worker> workers, std::size_t rows) {
  std::vector<double> heights(rows);
  std::vector<double> widths(workers.size() / rows);
  for (std::size_t i = 0; const Worker& worker : workers) {
    heights[i % rows] += worker.flopRate;
    widths[i++ / rows] += worker.flopRate;
  }
  const std::vector<Range> rowRanges = splitAxis(problem.size[m], heights);
  const std::vector<Range> columnRanges = splitAxis(problem.size[n], widths);
  for (std::size_t i = 0; i < workers.size(); ++i)
    workers[i].box = {rowRanges[i % rows], columnRanges[i / rows], wholeBox(problem)[k]};
  return withoutIdle(std::move(workers), false);
}

Grid gridOverK(const Problem& problem, std::vector<Worker> workers) {
  std::vector<double> weights(workers.size());
  std::ranges::transform(workers, weights.begin(), &Worker::flopRate);
  for (std::size_t i = 0; const Range& depth : splitAxis(problem.size[k], weights))
    workers[i++].box = {wholeBox(problem)[m], wholeBox(problem)[n], depth};
  return withoutIdle(std::move(workers), true);
}

/// Assumes that copies and compute never overlap, so it is good only for comparing grids.
double estimatedSeconds(const Problem& problem, const Grid& grid) {
  const auto others = static_cast<double>(grid.workers.size() - 1);
  const auto minBudget = static_cast<double>(std::ranges::min(grid.workers, {}, &Worker::budget).budget);
  double longest = 0;
  for (const Worker& worker : grid.workers) {
    const auto side = [&](Axis axis) { return static_cast<double>(worker.box[axis].size()); };
    const double c = side(m) * side(n);
    // Each layer stores all of C, and the first worker also receives the partial sums of the others.
    if (grid.isLayered && 8 * c + 1024 > static_cast<double>(worker.budget))
      return std::numeric_limits<double>::infinity();
    // If one worker must use blocks, all do. The second term is a lower bound on their uploads then.
    const double uploaded = std::max((side(m) + side(n)) * side(k), 2 * c * side(k) / std::sqrt(minBudget));
    const double elements = uploaded + c * (grid.isLayered ? 1 + others : 1);
    longest = std::max(longest, c / minBudget * tuning::gemmSecondsPerPart +
                                    c * side(k) * problem.flopsPerTerm / worker.flopRate +
                                    elements * static_cast<double>(problem.elementBytes) / worker.linkRate);
  }
  return longest + others * tuning::gemmSecondsPerPart;
}

}  // namespace

Grid Grid::choose(const Problem& problem, std::vector<Worker> workers, bool usesAll) {
  std::ranges::sort(workers, {},
                    [](const Worker& worker) { return std::pair(-worker.flopRate, worker.position); });
  Grid best{{workers.front()}};
  best.workers.front().box = wholeBox(problem);
  double bestSeconds =
      usesAll && workers.size() > 1 ? std::numeric_limits<double>::max() : estimatedSeconds(problem, best);
  const auto consider = [&](Grid grid) {
    if (const double seconds = estimatedSeconds(problem, grid); seconds < bestSeconds)
      bestSeconds = seconds, best = std::move(grid);
  };
  for (std::size_t count = std::max<std::size_t>(2, usesAll ? workers.size() : 0);
       count <= workers.size() && static_cast<double>(count - 1) * tuning::gemmSecondsPerPart < bestSeconds;
       ++count) {
    const std::vector<Worker> fastest(workers.begin(), workers.begin() + static_cast<std::ptrdiff_t>(count));
    for (std::size_t rows = 1; rows <= count; ++rows) {
      if (count % rows == 0) consider(gridOverC(problem, fastest, rows));
    }
    consider(gridOverK(problem, fastest));
  }
  // A worker with little memory forces small blocks on the others, so try without it too.
  const auto smallest = std::ranges::min_element(workers, {}, &Worker::budget);
  if (usesAll || smallest->budget >= std::ranges::max(workers, {}, &Worker::budget).budget / 2) return best;
  workers.erase(smallest);
  consider(Grid::choose(problem, std::move(workers), false));
  return best;
}

Links Grid::usefulLinks() const {
  Links links;
  if (isLayered) return links;
  for (std::size_t to = 0; to < workers.size(); ++to) {
    for (std::size_t from = 0; from < workers.size(); ++from) {
      const auto shares = [&](Axis axis) { return workers[to].box[axis] == workers[from].box[axis]; };
      if (to != from && (shares(m) || shares(n))) links.emplace(to, from);
    }
  }
  return links;
}

}  // namespace gpuctx::detail::gemm_plan
