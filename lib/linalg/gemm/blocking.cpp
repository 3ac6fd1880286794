#include "linalg/gemm/blocking.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/bytes.hpp"
#include "core/tuning.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

/// The capacity of the ring buffer, in slabs or panels.
constexpr Index minInRing = 3;
constexpr Index maxInRing = 6;
/// The elements that alignment may add to a slab or panel.
constexpr Index slack = Index{3} * 64;
/// With more slabs and panels, the schedule would take more memory than the budget saves, and the calls would
/// take seconds.
constexpr int maxPasses = 250'000;

Index roundUp(Index value, Index step) { return divideUp(value, step) * step; }

Index longestPiece(Index size, Index count) {
  const Index even = divideUp(size, count);
  return std::min(size, roundUp(even, even >= 1024 ? 128 : even >= 128 ? 32 : 1));
}

/// The largest block of one device. `height` lies along the resident axis, and `width` along the panel axis.
struct BlockShape {
  Index height, width, depth, panelDepth;

  BlockShape(const Blocking& blocking, const GridDevice& device)
      : height(longestPiece(device.box[blocking.residentAxis].size(), blocking.residentAxisBlocks)),
        width(longestPiece(device.box[blocking.panelAxis].size(), blocking.panelAxisBlocks)),
        depth(device.box[k].size()),
        panelDepth(blocking.panelDepth) {}

  bool hasSlabs() const { return panelDepth < depth; }
  Index blockOfC() const { return hasSlabs() ? paddedSize(height, width) : 0; }
  Index resident() const { return paddedSize(height, panelDepth); }
  /// The elements for each unit of a slab's depth, and of a panel's width.
  Index perSlab() const { return hasSlabs() ? padded(height) + padded(width) : 0; }
  Index perPanel() const { return padded(height) + padded(panelDepth); }
};

bool fits(const Blocking& blocking, const Grid& grid) {
  return std::ranges::all_of(grid.devices, [&](const GridDevice& device) {
    const BlockShape shape(blocking, device);
    const Index minTile = std::max(shape.perSlab(), shape.perPanel()) + slack;
    return shape.blockOfC() + shape.resident() + std::max(device.budget / 8, minInRing * minTile) <=
           device.budget;
  });
}

double elementsUploaded(const Blocking& blocking, const Grid& grid) {
  double total = 0;
  for (const GridDevice& device : grid.devices) {
    const auto side = [&](Axis axis) { return static_cast<double>(device.box[axis].size()); };
    total += side(k) * (side(blocking.residentAxis) * static_cast<double>(blocking.panelAxisBlocks) +
                        side(blocking.panelAxis) * static_cast<double>(blocking.residentAxisBlocks));
  }
  return total;
}

/// Sets `count`, a member of `blocking`, to the smallest value up to `high` that fits. False if none does.
bool minimize(Blocking& blocking, Index& count, Index high, const Grid& grid) {
  for (Index low = 1; low < high;) {
    count = low + (high - low) / 2;
    fits(blocking, grid) ? high = count : low = count + 1;
  }
  count = high;
  return fits(blocking, grid);
}

/// For a GEMM that does not fit, keeps blocks of A, B or C resident, whichever needs the fewest uploads.
Blocking outOfCore(const Problem& problem, const Grid& grid, const Blocking& ideal) {
  std::optional<Blocking> best;
  const auto consider = [&](const Blocking& blocking) {
    if (!best || elementsUploaded(blocking, grid) < elementsUploaded(*best, grid)) best = blocking;
  };
  for (Blocking blocking : {Blocking{m, n}, Blocking{n, m}}) {
    blocking.panelDepth = problem.size[k];
    if (minimize(blocking, blocking.residentAxisBlocks, problem.size[blocking.residentAxis], grid))
      consider(blocking);
  }
  const Index budget = std::ranges::min(grid.devices, {}, &GridDevice::budget).budget;
  Blocking blocking = ideal;
  blocking.panelDepth =
      std::min({ideal.panelDepth, problem.size[k] - 1, static_cast<Index>(std::sqrt(budget)) / 8});
  for (Index count = 1; count < 2 * problem.size[blocking.residentAxis]; count += 1 + count / 16) {
    blocking.residentAxisBlocks = count;
    if (minimize(blocking, blocking.panelAxisBlocks, problem.size[blocking.panelAxis], grid))
      consider(blocking);
  }
  return best.value();  // NOLINT(bugprone-unchecked-optional-access): a block of one element fits any budget
}

void sizeSlabsAndPanels(Blocking& blocking, const Problem& problem, const Grid& grid) {
  const BlockShape fastest(blocking, grid.devices.front());
  const auto unitsIn = [&](Index bytes, Index perUnit) {
    return bytes / problem.elementBytes / std::max<Index>(1, perUnit);
  };
  blocking.firstSlabDepth =
      std::max(tuning::gemmMinSlabDepth, unitsIn(tuning::gemmMinSlabBytes, fastest.perSlab()));
  blocking.maxSlabDepth = tuning::gemmMaxSlabGrowth * blocking.firstSlabDepth;
  const Index narrowest = std::max<Index>(1, unitsIn(tuning::gemmMinPanelBytes, fastest.perPanel()));
  blocking.panels = std::clamp<Index>(fastest.width / std::max(narrowest, tuning::gemmMinPanelWidth), 1,
                                      tuning::gemmMaxPanels);
  if (fastest.hasSlabs() &&
      fastest.height * fastest.width * problem.elementBytes < 2 * tuning::gemmMinPanelBytes)
    blocking.panels = 1;

  for (const GridDevice& device : grid.devices) {
    const BlockShape shape(blocking, device);
    const Index available = (device.budget - shape.blockOfC() - shape.resident()) / minInRing - slack;
    const auto maxUnits = [&](Index perUnit) {
      return available / perUnit < 256 ? available / perUnit : available / perUnit / 8 * 8;
    };
    if (shape.hasSlabs()) blocking.maxSlabDepth = std::min(blocking.maxSlabDepth, maxUnits(shape.perSlab()));
    while (longestPiece(shape.width, blocking.panels) > maxUnits(shape.perPanel()))
      blocking.panels += 1 + blocking.panels / 8;
  }
  blocking.firstSlabDepth = std::min(blocking.firstSlabDepth, blocking.maxSlabDepth);
  for (const GridDevice& device : grid.devices) {
    const BlockShape shape(blocking, device);
    const Index largest = std::max({shape.perSlab() * padded(blocking.maxSlabDepth),
                                    shape.perPanel() * padded(longestPiece(shape.width, blocking.panels)),
                                    grid.isLayered ? shape.blockOfC() : 0});
    blocking.memory.push_back(
        {shape.blockOfC(), shape.resident(),
         std::min(maxInRing * (largest + slack), device.budget - shape.blockOfC() - shape.resident())});
  }
}

}  // namespace

Range pieceOf(Range range, Index index, Index count) {
  if (range.empty()) return range;
  const Index length = longestPiece(range.size(), count);
  return {std::min(range.end, range.begin + index * length),
          std::min(range.end, range.begin + (index + 1) * length)};
}

Blocking Blocking::choose(const Problem& problem, const Grid& grid) {
  const GridDevice& fastest = grid.devices.front();
  Blocking blocking = fastest.box[m].size() <= fastest.box[n].size() ? Blocking{m, n} : Blocking{n, m};
  // At this depth, computing an element of C takes as long as downloading it.
  const double overlapDepth = tuning::gemmDuplexSlowdown * static_cast<double>(problem.elementBytes) /
                              fastest.linkRate * fastest.flopRate / problem.flopsPerTerm;
  const Index depth = roundUp(static_cast<Index>(std::clamp(overlapDepth, 1.0, 1e6)), 128);
  blocking.panelDepth = grid.isLayered ? 0 : problem.size[k] < depth + depth / 4 ? problem.size[k] : depth;
  if (!grid.isLayered && !fits(blocking, grid)) blocking = outOfCore(problem, grid, blocking);
  sizeSlabsAndPanels(blocking, problem, grid);
  const double passes =
      static_cast<double>(blocking.residentAxisBlocks) * static_cast<double>(blocking.panelAxisBlocks) *
      static_cast<double>(divideUp(problem.size[k] - blocking.panelDepth, blocking.maxSlabDepth) +
                          blocking.panels);
  if (passes * static_cast<double>(grid.isLayered ? 1 : grid.devices.size()) > maxPasses) {
    throwInvalid(
        "budgetBytes or the free memory limits a device to {} bytes, so this product would need more than {} "
        "pieces",
        std::ranges::min(grid.devices, {}, &GridDevice::budget).budget * problem.elementBytes, maxPasses);
  }
  return blocking;
}

}  // namespace gpuctx::detail::gemm_plan
