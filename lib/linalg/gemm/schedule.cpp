// The steps of a product, and what each must wait for.

#include <algorithm>
#include <list>
#include <utility>

#include "linalg/gemm/blocking.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

using Steps = std::vector<std::size_t>;
using Factor = Step::Factor;

/// Part of a matrix in a worker's memory.
struct Tile {
  std::size_t worker;
  Matrix matrix;
  Range rows, columns;
  View view;
  Range memory;      ///< what later tiles have not yet taken of it
  Steps before;      ///< the users of what lay there
  Steps fills = {};  ///< those that brought it
  Steps users = {};
};

class Scheduler {
 public:
  Scheduler(const Problem& problem, const Grid& grid,
            const std::function<bool(std::size_t, std::size_t)>& isLinked)
      : problem_(problem),
        grid_(grid),
        isLinked_(isLinked),
        blocking_(Blocking::choose(problem, grid)),
        tiles_(grid.workers.size()),
        ringUsed_(grid.workers.size()) {
    result_.memory.resize(grid.workers.size());
  }

  Schedule run() && {
    for (Index i = 0; i < blocking_.keptBlocks; ++i) {
      for (Index j = 0; j < blocking_.sweptBlocks; ++j) {
        Boxes blocks;
        for (const Worker& worker : grid_.workers) blocks.push_back(worker.box);
        doBlock(piece(piece(blocks, blocking_.kept, i, blocking_.keptBlocks), blocking_.swept, j,
                      blocking_.sweptBlocks));
      }
    }

    return std::move(result_);
  }

 private:
  /// Both are by worker. One whose box is empty has no tile.
  using Boxes = std::vector<Box>;
  using Tiles = std::vector<Tile*>;
  enum class Area { blockOfC, staying, ring };

  static bool isEmpty(const Box& box) { return std::ranges::any_of(box, &Range::empty); }

  static Boxes piece(Boxes boxes, Axis axis, Index index, Index count) {
    for (Box& box : boxes) box[axis] = pieceOf(box[axis], index, count);
    return boxes;
  }

  /// Adds a step that uses these tiles, after these steps.
  std::size_t add(Step step, const Steps& after, std::initializer_list<Tile*> used) {
    std::vector<Step>& steps = result_.steps;
    for (const std::size_t earlier : after) {
      const auto onItsTrack = [&](const Step& other) {
        return other.worker == steps[earlier].worker && other.track == steps[earlier].track;
      };
      if (onItsTrack(step)) continue;
      const auto same =
          std::ranges::find_if(step.after, [&](std::size_t other) { return onItsTrack(steps[other]); });
      same == step.after.end() ? step.after.push_back(earlier) : void(*same = std::max(*same, earlier));
    }
    for (Tile* tile : used) tile->users.push_back(steps.size());
    steps.push_back(std::move(step));
    return steps.size() - 1;
  }

  Tile& place(std::size_t worker, Matrix matrix, const Box& box, Area area) {
    const auto [down, across] = problem_.axesOf(matrix);
    const Index size = roomFor(box[down].size(), box[across].size());
    const Blocking::Memory& memory = blocking_.memory[worker];
    Index offset = area == Area::blockOfC ? 0 : memory.blockOfC;
    if (area == Area::ring) {
      Index& used = ringUsed_[worker];
      if (used + size > memory.ring) used = 0;
      offset += memory.staying + std::exchange(used, used + size);
    }
    Tile tile{
        worker, matrix, box[down], box[across], {offset, padded(box[down].size())}, {offset, offset + size},
        {}};
    // Each area is filled from its start, so an old tile loses its front first.
    for (Tile& old : tiles_[worker]) {
      if (old.memory.begin >= tile.memory.end || old.memory.end <= offset) continue;
      tile.before.insert(tile.before.end(), old.users.begin(), old.users.end());
      old.memory.begin = tile.memory.end;
    }
    tiles_[worker].remove_if([](const Tile& old) { return old.memory.empty(); });
    result_.memory[worker] = std::max(result_.memory[worker], tile.memory.end);
    return tiles_[worker].emplace_back(std::move(tile));
  }

  /// A step on the part of a tile that lies in a box.
  Step stepOn(const Tile& tile, const Box& box, Track track) const {
    const auto [down, across] = problem_.axesOf(tile.matrix);
    const Index offset =
        box[down].begin - tile.rows.begin + (box[across].begin - tile.columns.begin) * tile.view.ld;
    return {tile.worker, track,     {},         {tile.view.offset + offset, tile.view.ld},
            tile.matrix, box[down], box[across]};
  }

  std::size_t load(Tile& tile, const Box& box) {
    return tile.fills.emplace_back(add(stepOn(tile, box, Track::load), tile.before, {&tile}));
  }

  /// Brings `target` a part of `source`, which is there once step `ready` is complete.
  void pull(Tile& target, Tile& source, const Box& box, std::size_t ready) {
    Step step = stepOn(target, box, Track::pull);
    step.source = source.worker;
    step.first = stepOn(source, box, Track::pull).view;
    Steps after = target.before;
    after.push_back(ready);
    target.fills.push_back(add(std::move(step), after, {&target, &source}));
  }

  /// Brings each worker its tile of a matrix. Those that need the same one each load a part, and pull the
  /// others.
  Tiles fetch(Matrix matrix, const Boxes& boxes, Area area) {
    Tiles tiles(boxes.size());
    for (std::size_t i = 0; i < boxes.size(); ++i)
      tiles[i] = isEmpty(boxes[i]) ? nullptr : &place(i, matrix, boxes[i], area);
    for (Tile* first : tiles) {
      if (!first || !first->fills.empty()) continue;
      Tiles group = tiles;
      std::erase_if(group, [&](const Tile* tile) {
        return !tile || tile->rows != first->rows || tile->columns != first->columns ||
               !tile->fills.empty() || (tile != first && !isLinked_(tile->worker, first->worker));
      });
      for (Index index = 0; Tile* loader : group) {
        const Box part =
            piece({boxes[first->worker]}, problem_.axesOf(matrix)[1], index++, std::ssize(group)).front();
        if (isEmpty(part)) continue;
        const std::size_t loaded = load(*loader, part);
        for (Tile* other : group) {
          if (other != loader)
            isLinked_(other->worker, loader->worker) ? pull(*other, *loader, part, loaded)
                                                     : void(load(*other, part));
        }
      }
    }
    return tiles;
  }

  /// Adds the product of `first` and `second`, or with no second `first` itself, to a part of `c`.
  void compute(Tile& c, const Box& box, Tile& first, Tile* second, Factor factor) {
    Step step = stepOn(c, box, Track::compute);
    step.first = stepOn(first, box, Track::compute).view;
    step.factor = factor;
    Steps after = c.before;
    for (const Tile* tile : {&c, &first, second ? second : &first})
      after.insert(after.end(), tile->fills.begin(), tile->fills.end());
    if (second) {
      step.second = stepOn(*second, box, Track::compute).view;
      step.depth = box[k].size();
    }
    add(std::move(step), after, {&c, &first, second ? second : &first});
  }

  /// Returns each worker's block of C, and leaves in `blocks` the depth that remains.
  Tiles doSlabs(Boxes& blocks) {
    Tiles sums(blocks.size());
    for (Index depth = blocking_.firstSlab;;
         depth = std::min(blocking_.thickestSlab, depth + depth / 128 * 64)) {
      Boxes slabs = blocks;
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        Range& rest = blocks[i][k];
        slabs[i][k].end = rest.begin += std::min(depth, rest.size() - blocking_.panelDepth);
      }
      if (std::ranges::all_of(slabs, isEmpty)) return sums;
      const Tiles a = fetch(Matrix::a, slabs, Area::ring);
      const Tiles b = fetch(Matrix::b, slabs, Area::ring);
      for (std::size_t i = 0; i < slabs.size(); ++i) {
        if (!a[i]) continue;
        const Factor factor = sums[i] ? Factor::one : Factor::zero;
        if (!sums[i]) sums[i] = &place(i, Matrix::c, slabs[i], Area::blockOfC);
        compute(*sums[i], slabs[i], *a[i], b[i], factor);
      }
    }
  }

  /// Adds the others' layers to the first worker's, in order.
  void addLayers(Tiles& sums, const Box& box) {
    for (std::size_t i = 1; i < sums.size(); ++i) {
      Tile& landed = place(0, Matrix::c, box, Area::ring);
      pull(landed, *sums[i], box, sums[i]->users.back());
      compute(*sums[0], box, landed, nullptr, Factor::one);
      sums[i] = nullptr;
    }
  }

  /// `sum` is the worker's block of C if it has one. `a` and `b` are null if no depth remains.
  void finishPanel(std::size_t worker, const Box& box, Tile* sum, Tile* a, Tile* b) {
    Tile* given = problem_.readsC || !sum ? &place(worker, Matrix::c, box, Area::ring) : nullptr;
    if (problem_.readsC) load(*given, box);
    Tile& c = sum ? *sum : *given;
    if (a) compute(c, box, *a, b, sum ? Factor::one : problem_.readsC ? Factor::beta : Factor::zero);
    if (sum && given) compute(c, box, *given, nullptr, Factor::beta);
    const auto computed = std::ranges::find(c.users.rbegin(), c.users.rend(), Track::compute,
                                            [&](std::size_t step) { return result_.steps[step].track; });
    add(stepOn(c, box, Track::store), {*computed}, {&c});
  }

  void doBlock(Boxes blocks) {
    Tiles sums = doSlabs(blocks);
    if (grid_.isLayered) addLayers(sums, blocks.front());
    const bool keepsA = blocking_.kept == m;
    const Tiles staying = fetch(keepsA ? Matrix::a : Matrix::b, blocks, Area::staying);
    for (Index index = 0; index < blocking_.panels; ++index) {
      const Boxes panels = piece(blocks, blocking_.swept, index, blocking_.panels);
      const Tiles passing = fetch(keepsA ? Matrix::b : Matrix::a, panels, Area::ring);
      for (std::size_t i = 0; i < panels.size(); ++i) {
        if (panels[i][blocking_.swept].empty() || (!sums[i] && !passing[i])) continue;
        finishPanel(i, panels[i], sums[i], (keepsA ? staying : passing)[i], (keepsA ? passing : staying)[i]);
      }
    }
  }

  const Problem& problem_;
  const Grid& grid_;
  const std::function<bool(std::size_t, std::size_t)>& isLinked_;
  const Blocking blocking_;
  std::vector<std::list<Tile>> tiles_;
  std::vector<Index> ringUsed_;

  Schedule result_;
};

}  // namespace

Schedule schedule(const Problem& problem, const Grid& grid,
                  const std::function<bool(std::size_t, std::size_t)>& isLinked) {
  return Scheduler(problem, grid, isLinked).run();
}

}  // namespace gpuctx::detail::gemm_plan
