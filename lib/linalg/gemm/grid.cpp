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

Grid withoutIdle(std::vector<GridDevice> devices, bool isLayered) {
  std::erase_if(devices,
                [](const GridDevice& device) { return std::ranges::any_of(device.box, &Range::empty); });
  const bool several = devices.size() > 1;
  return {std::move(devices), isLayered && several};
}

/// All devices in a row or column of the grid get the same range, so that they can share tiles of A or B.
Grid gridOverC(const Problem& problem, std::vector<GridDevice> devices, std::size_t rows) {
  std::vector<double> heights(rows);
  std::vector<double> widths(devices.size() / rows);
  for (std::size_t i = 0; const GridDevice& device : devices) {
    heights[i % rows] += device.flopRate;
    widths[i++ / rows] += device.flopRate;
  }
  const std::vector<Range> rowRanges = splitAxis(problem.size[m], heights);
  const std::vector<Range> columnRanges = splitAxis(problem.size[n], widths);
  for (std::size_t i = 0; i < devices.size(); ++i)
    devices[i].box = {rowRanges[i % rows], columnRanges[i / rows], wholeBox(problem)[k]};
  return withoutIdle(std::move(devices), false);
}

Grid gridOverK(const Problem& problem, std::vector<GridDevice> devices) {
  std::vector<double> weights(devices.size());
  std::ranges::transform(devices, weights.begin(), &GridDevice::flopRate);
  for (std::size_t i = 0; const Range& depth : splitAxis(problem.size[k], weights))
    devices[i++].box = {wholeBox(problem)[m], wholeBox(problem)[n], depth};
  return withoutIdle(std::move(devices), true);
}

/// Assumes that copies and compute never overlap, so it is good only for comparing grids.
double estimatedSeconds(const Problem& problem, const Grid& grid) {
  const auto others = static_cast<double>(grid.devices.size() - 1);
  const auto minBudget = static_cast<double>(std::ranges::min(grid.devices, {}, &GridDevice::budget).budget);
  double longest = 0;
  for (const GridDevice& device : grid.devices) {
    const auto side = [&](Axis axis) { return static_cast<double>(device.box[axis].size()); };
    const double c = side(m) * side(n);
    // Each layer stores all of C, and the first device also receives the partial sums of the others.
    if (grid.isLayered && 8 * c + 1024 > static_cast<double>(device.budget))
      return std::numeric_limits<double>::infinity();
    // If one device must use blocks, all do. The second term is a lower bound on their uploads then.
    const double uploaded = std::max((side(m) + side(n)) * side(k), 2 * c * side(k) / std::sqrt(minBudget));
    const double elements = uploaded + c * (grid.isLayered ? 1 + others : 1);
    longest = std::max(longest, c / minBudget * tuning::gemmSecondsPerPart +
                                    c * side(k) * problem.flopsPerTerm / device.flopRate +
                                    elements * static_cast<double>(problem.elementBytes) / device.linkRate);
  }
  return longest + others * tuning::gemmSecondsPerPart;
}

}  // namespace

Grid Grid::choose(const Problem& problem, std::vector<GridDevice> devices, bool usesAll) {
  std::ranges::sort(devices, {},
                    [](const GridDevice& device) { return std::pair(-device.flopRate, device.position); });
  Grid best{{devices.front()}};
  best.devices.front().box = wholeBox(problem);
  double bestSeconds =
      usesAll && devices.size() > 1 ? std::numeric_limits<double>::max() : estimatedSeconds(problem, best);
  const auto consider = [&](Grid grid) {
    if (const double seconds = estimatedSeconds(problem, grid); seconds < bestSeconds)
      bestSeconds = seconds, best = std::move(grid);
  };
  for (std::size_t count = std::max<std::size_t>(2, usesAll ? devices.size() : 0);
       count <= devices.size() && static_cast<double>(count - 1) * tuning::gemmSecondsPerPart < bestSeconds;
       ++count) {
    const std::vector<GridDevice> fastest(devices.begin(),
                                          devices.begin() + static_cast<std::ptrdiff_t>(count));
    for (std::size_t rows = 1; rows <= count; ++rows) {
      if (count % rows == 0) consider(gridOverC(problem, fastest, rows));
    }
    consider(gridOverK(problem, fastest));
  }
  // A device with little memory forces small blocks on the others, so try without it too.
  const auto smallest = std::ranges::min_element(devices, {}, &GridDevice::budget);
  if (usesAll || smallest->budget >= std::ranges::max(devices, {}, &GridDevice::budget).budget / 2)
    return best;
  devices.erase(smallest);
  consider(Grid::choose(problem, std::move(devices), false));
  return best;
}

Links Grid::usefulLinks() const {
  Links links;
  if (isLayered) return links;
  for (std::size_t to = 0; to < devices.size(); ++to) {
    for (std::size_t from = 0; from < devices.size(); ++from) {
      const auto shares = [&](Axis axis) { return devices[to].box[axis] == devices[from].box[axis]; };
      if (to != from && (shares(m) || shares(n))) links.emplace(to, from);
    }
  }
  return links;
}

}  // namespace gpuctx::detail::gemm_plan
