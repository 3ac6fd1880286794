#include "linalg/gemm/blocking.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/bytes.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

/// The ring holds this many slabs or panels, at least and at most.
constexpr Index fewestInRing = 3;
constexpr Index mostInRing = 6;
/// A thinner slab spends its time reading and writing C, and a thicker one only takes more memory.
constexpr Index thinnestSlab = 256;
constexpr Index slabGrowth = 8;
/// The last panel's way home is hidden by nothing, but narrow ones leave SMs idle.
constexpr Index mostPanels = 12;
constexpr Index narrowestPanel = 64;
/// Below these, the calls cost more than the transfer.
constexpr Index leastSlabBytes = Index{4} << 20;
constexpr Index leastPanelBytes = Index{2} << 20;
/// The link is slower while it carries both ways.
constexpr double hidingMargin = 1.3;
/// Of slabs and panels. Their plan would take more memory than the budget saves, and their calls take
/// seconds.
constexpr int mostPasses = 250'000;
/// For rounding, in each slab or panel.
constexpr Index slack = Index{3} * 64;

Index roundUp(Index value, Index step) { return divideUp(value, step) * step; }

Index longestPiece(Index size, Index count) {
  const Index even = divideUp(size, count);
  return std::min(size, roundUp(even, even >= 1024 ? 128 : even >= 128 ? 32 : 1));
}

/// One worker's largest block.
struct Sides {
  Index kept, swept, depth, panelDepth;

  Sides(const Blocking& blocking, const Worker& worker)
      : kept(longestPiece(worker.box[blocking.kept].size(), blocking.keptBlocks)),
        swept(longestPiece(worker.box[blocking.swept].size(), blocking.sweptBlocks)),
        depth(worker.box[k].size()),
        panelDepth(blocking.panelDepth) {}

  bool hasSlabs() const { return panelDepth < depth; }
  Index blockOfC() const { return hasSlabs() ? roomFor(kept, swept) : 0; }
  Index staying() const { return roomFor(kept, panelDepth); }
  /// The room for each unit of a slab's depth, and of a panel's width.
  Index perSlab() const { return hasSlabs() ? padded(kept) + padded(swept) : 0; }
  Index perPanel() const { return padded(kept) + padded(panelDepth); }
};

bool fits(const Blocking& blocking, const Grid& grid) {
  return std::ranges::all_of(grid.workers, [&](const Worker& worker) {
    const Sides sides(blocking, worker);
    const Index thinnest = std::max(sides.perSlab(), sides.perPanel()) + slack;
    return sides.blockOfC() + sides.staying() + std::max(worker.budget / 8, fewestInRing * thinnest) <=
           worker.budget;
  });
}

double elementsLoaded(const Blocking& blocking, const Grid& grid) {
  double total = 0;
  for (const Worker& worker : grid.workers) {
    const auto side = [&](Axis axis) { return static_cast<double>(worker.box[axis].size()); };
    total += side(k) * (side(blocking.kept) * static_cast<double>(blocking.sweptBlocks) +
                        side(blocking.swept) * static_cast<double>(blocking.keptBlocks));
  }
  return total;
}

/// The least value of a count, up to `most`, with which the blocking fits; false if there is none.
bool minimise(Blocking& blocking, Index& count, Index most, const Grid& grid) {
  for (Index least = 1; least < most;) {
    count = least + (most - least) / 2;
    fits(blocking, grid) ? most = count : least = count + 1;
  }
  count = most;
  return fits(blocking, grid);
}

/// For a product that does not fit: blocks of A, of B or of C stay, whichever has the rest loaded least
/// often.
Blocking outOfCore(const Problem& problem, const Grid& grid, const Blocking& ideal) {
  std::optional<Blocking> best;
  const auto consider = [&](const Blocking& blocking) {
    if (!best || elementsLoaded(blocking, grid) < elementsLoaded(*best, grid)) best = blocking;
  };
  for (Blocking blocking : {Blocking{m, n}, Blocking{n, m}}) {
    blocking.panelDepth = problem.size[k];
    if (minimise(blocking, blocking.keptBlocks, problem.size[blocking.kept], grid)) consider(blocking);
  }
  const Index budget = std::ranges::min(grid.workers, {}, &Worker::budget).budget;
  Blocking blocking = ideal;
  blocking.panelDepth =
      std::min({ideal.panelDepth, problem.size[k] - 1, static_cast<Index>(std::sqrt(budget)) / 8});
  for (Index count = 1; count < 2 * problem.size[blocking.kept]; count += 1 + count / 16) {
    blocking.keptBlocks = count;
    if (minimise(blocking, blocking.sweptBlocks, problem.size[blocking.swept], grid)) consider(blocking);
  }
  return best.value();  // NOLINT(bugprone-unchecked-optional-access): a block of one element fits any budget
}

/// Sizes the slabs, the panels and the ring.
void fillIn(Blocking& blocking, const Problem& problem, const Grid& grid) {
  const Sides lead(blocking, grid.workers.front());
  const auto unitsIn = [&](Index bytes, Index perUnit) {
    return bytes / problem.elementBytes / std::max<Index>(1, perUnit);
  };
  blocking.firstSlab = std::max(thinnestSlab, unitsIn(leastSlabBytes, lead.perSlab()));
  blocking.thickestSlab = slabGrowth * blocking.firstSlab;
  const Index narrowest = std::max<Index>(1, unitsIn(leastPanelBytes, lead.perPanel()));
  blocking.panels = std::clamp<Index>(lead.swept / std::max(narrowest, narrowestPanel), 1, mostPanels);
  if (lead.hasSlabs() && lead.kept * lead.swept * problem.elementBytes < 2 * leastPanelBytes)
    blocking.panels = 1;

  for (const Worker& worker : grid.workers) {
    const Sides sides(blocking, worker);
    const Index room = (worker.budget - sides.blockOfC() - sides.staying()) / fewestInRing - slack;
    const auto most = [&](Index perUnit) {
      return room / perUnit < 256 ? room / perUnit : room / perUnit / 8 * 8;
    };
    if (sides.hasSlabs()) blocking.thickestSlab = std::min(blocking.thickestSlab, most(sides.perSlab()));
    while (longestPiece(sides.swept, blocking.panels) > most(sides.perPanel()))
      blocking.panels += 1 + blocking.panels / 8;
  }
  blocking.firstSlab = std::min(blocking.firstSlab, blocking.thickestSlab);
  for (const Worker& worker : grid.workers) {
    const Sides sides(blocking, worker);
    const Index largest = std::max({sides.perSlab() * padded(blocking.thickestSlab),
                                    sides.perPanel() * padded(longestPiece(sides.swept, blocking.panels)),
                                    grid.isLayered ? sides.blockOfC() : 0});
    blocking.memory.push_back(
        {sides.blockOfC(), sides.staying(),
         std::min(mostInRing * (largest + slack), worker.budget - sides.blockOfC() - sides.staying())});
  }
}

}  // namespace

Range pieceOf(Range range, Index index, Index count) {
  if (range.empty()) return range;
  const Index each = longestPiece(range.size(), count);
  return {std::min(range.end, range.begin + index * each),
          std::min(range.end, range.begin + (index + 1) * each)};
}

Blocking Blocking::choose(const Problem& problem, const Grid& grid) {
  const Worker& lead = grid.workers.front();
  Blocking blocking = lead.box[m].size() <= lead.box[n].size() ? Blocking{m, n} : Blocking{n, m};
  // So deep that an element of C takes as long to compute as to send home.
  const double hiding = hidingMargin * static_cast<double>(problem.elementBytes) / lead.linkRate *
                        lead.flopRate / problem.flopsPerTerm;
  const Index depth = roundUp(static_cast<Index>(std::clamp(hiding, 1.0, 1e6)), 128);
  blocking.panelDepth = grid.isLayered ? 0 : problem.size[k] < depth + depth / 4 ? problem.size[k] : depth;
  if (!grid.isLayered && !fits(blocking, grid)) blocking = outOfCore(problem, grid, blocking);
  fillIn(blocking, problem, grid);
  const double passes =
      static_cast<double>(blocking.keptBlocks) * static_cast<double>(blocking.sweptBlocks) *
      static_cast<double>(divideUp(problem.size[k] - blocking.panelDepth, blocking.thickestSlab) +
                          blocking.panels);
  if (passes * static_cast<double>(grid.isLayered ? 1 : grid.workers.size()) > mostPasses) {
    throwInvalid(
        "a device has {} bytes for this product, by budgetBytes or by what is free, which would cut it into "
        "more than {} pieces",
        std::ranges::min(grid.workers, {}, &Worker::budget).budget * problem.elementBytes, mostPasses);
  }
  return blocking;
}

}  // namespace gpuctx::detail::gemm_plan
