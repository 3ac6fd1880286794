#include "linalg/gemm/schedule.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "linalg/gemm/blocking.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

using Steps = std::vector<std::size_t>;
using Factor = Step::Factor;

/// Part of a matrix in a worker's device memory.
struct Tile {
  std::size_t worker;
  Matrix matrix;
  Range rows, columns;
  View view;
  Range memory;         ///< the part of its memory that later tiles have not reused
  Steps previousUsers;  ///< the steps that used the same memory before
  Steps writers = {};   ///< the copies that fill it
  Steps users = {};
};

class Scheduler {
 public:
  Scheduler(const Problem& problem, const Grid& grid, const Links& links)
      : problem_(problem),
        grid_(grid),
        links_(links),
        blocking_(Blocking::choose(problem, grid)),
        tiles_(grid.workers.size()),
        ringUsed_(grid.workers.size()) {
    result_.memory.resize(grid.workers.size());
  }

  Schedule run() && {
    for (Index i = 0; i < blocking_.residentAxisBlocks; ++i) {
      for (Index j = 0; j < blocking_.panelAxisBlocks; ++j) {
        Boxes blocks;
        for (const Worker& worker : grid_.workers) blocks.push_back(worker.box);
        scheduleBlock(piece(piece(blocks, blocking_.residentAxis, i, blocking_.residentAxisBlocks),
                            blocking_.panelAxis, j, blocking_.panelAxisBlocks));
      }
    }
    return std::move(result_);
  }

 private:
  /// Both have one entry per worker. The tile for an empty box is null.
  using Boxes = std::vector<Box>;
  using Tiles = std::vector<Tile*>;
  enum class Area { blockOfC, resident, ring };

  static bool isEmpty(const Box& box) { return std::ranges::any_of(box, &Range::empty); }

  static Boxes piece(Boxes boxes, Axis axis, Index index, Index count) {
    for (Box& box : boxes) box[axis] = pieceOf(box[axis], index, count);
    return boxes;
  }

  /// Appends a step that uses these tiles. Streams run in order, so only the last dependency on each of the
  /// other streams is kept.
  std::size_t addStep(Step step, const Steps& dependencies, std::initializer_list<Tile*> used) {
    std::vector<Step>& steps = result_.steps;
    for (const std::size_t earlier : dependencies) {
      const auto sharesStream = [&](const Step& other) {
        return other.worker == steps[earlier].worker && other.stream == steps[earlier].stream;
      };
      if (sharesStream(step)) continue;
      const auto same = std::ranges::find_if(step.dependencies,
                                             [&](std::size_t other) { return sharesStream(steps[other]); });
      same == step.dependencies.end() ? step.dependencies.push_back(earlier)
                                      : void(*same = std::max(*same, earlier));
    }
    for (Tile* tile : used) tile->users.push_back(steps.size());
    steps.push_back(std::move(step));
    return steps.size() - 1;
  }

  Tile& allocate(std::size_t worker, Matrix matrix, const Box& box, Area area) {
    const auto [rowAxis, columnAxis] = problem_.axesOf(matrix);
    const Index size = paddedSize(box[rowAxis].size(), box[columnAxis].size());
    const Blocking::Memory& memory = blocking_.memory[worker];
    Index offset = area == Area::blockOfC ? 0 : memory.blockOfC;
    if (area == Area::ring) {
      Index& used = ringUsed_[worker];
      if (used + size > memory.ring) used = 0;
      offset += memory.resident + std::exchange(used, used + size);
    }
    Tile tile{worker,
              matrix,
              box[rowAxis],
              box[columnAxis],
              {offset, padded(box[rowAxis].size())},
              {offset, offset + size},
              {}};
    // Each area is allocated from its start, so an old tile is overwritten from its front.
    for (Tile& old : tiles_[worker]) {
      if (old.memory.begin >= tile.memory.end || old.memory.end <= offset) continue;
      tile.previousUsers.insert(tile.previousUsers.end(), old.users.begin(), old.users.end());
      old.memory.begin = tile.memory.end;
    }
    tiles_[worker].remove_if([](const Tile& old) { return old.memory.empty(); });
    result_.memory[worker] = std::max(result_.memory[worker], tile.memory.end);
    return tiles_[worker].emplace_back(std::move(tile));
  }

  /// A step on the part of a tile that lies in a box.
  Step stepOn(const Tile& tile, const Box& box, Stream stream) const {
    const auto [rowAxis, columnAxis] = problem_.axesOf(tile.matrix);
    const Index offset =
        box[rowAxis].begin - tile.rows.begin + (box[columnAxis].begin - tile.columns.begin) * tile.view.ld;
    return {tile.worker,  stream,         {}, {tile.view.offset + offset, tile.view.ld}, tile.matrix,
            box[rowAxis], box[columnAxis]};
  }

  std::size_t upload(Tile& tile, const Box& box) {
    return tile.writers.emplace_back(addStep(stepOn(tile, box, Stream::upload), tile.previousUsers, {&tile}));
  }

  /// Copies a part of `source` to `target`, after step `ready` has written it.
  void copyFromPeer(Tile& target, Tile& source, const Box& box, std::size_t ready) {
    Step step = stepOn(target, box, Stream::peerCopy);
    step.source = source.worker;
    step.first = stepOn(source, box, Stream::peerCopy).view;
    Steps dependencies = target.previousUsers;
    dependencies.push_back(ready);
    target.writers.push_back(addStep(std::move(step), dependencies, {&target, &source}));
  }

  /// Allocates and fills each worker's tile of a matrix. Linked workers that need the same tile each upload a
  /// part of it, and copy the other parts from their peers.
  Tiles fetch(Matrix matrix, const Boxes& boxes, Area area) {
    Tiles tiles(boxes.size());
    for (std::size_t i = 0; i < boxes.size(); ++i)
      tiles[i] = isEmpty(boxes[i]) ? nullptr : &allocate(i, matrix, boxes[i], area);
    for (Tile* first : tiles) {
      if (!first || !first->writers.empty()) continue;
      Tiles group = tiles;
      std::erase_if(group, [&](const Tile* tile) {
        return !tile || tile->rows != first->rows || tile->columns != first->columns ||
               !tile->writers.empty() || (tile != first && !links_.contains({tile->worker, first->worker}));
      });
      for (Index index = 0; Tile* uploader : group) {
        const Box part =
            piece({boxes[first->worker]}, problem_.axesOf(matrix)[1], index++, std::ssize(group)).front();
        if (isEmpty(part)) continue;
        const std::size_t uploaded = upload(*uploader, part);
        for (Tile* other : group) {
          if (links_.contains({other->worker, uploader->worker})) {
            copyFromPeer(*other, *uploader, part, uploaded);
          } else if (other != uploader) {
            upload(*other, part);
          }
        }
      }
    }
    return tiles;
  }

  /// Adds `first` times `second` to a part of `c`. If `second` is null, it adds `first`.
  void compute(Tile& c, const Box& box, Tile& first, Tile* second, Factor factor) {
    Step step = stepOn(c, box, Stream::compute);
    step.first = stepOn(first, box, Stream::compute).view;
    step.factor = factor;
    Steps dependencies = c.previousUsers;
    for (const Tile* tile : {&c, &first, second ? second : &first})
      dependencies.insert(dependencies.end(), tile->writers.begin(), tile->writers.end());
    if (second) {
      step.second = stepOn(*second, box, Stream::compute).view;
      step.depth = box[k].size();
    }
    addStep(std::move(step), dependencies, {&c, &first, second ? second : &first});
  }

  /// Returns each worker's block of C, and shrinks `blocks` to the part of k that is left for the panels.
  Tiles scheduleSlabs(Boxes& blocks) {
    Tiles sums(blocks.size());
    for (Index depth = blocking_.firstSlabDepth;;
         depth = std::min(blocking_.maxSlabDepth, depth + depth / 128 * 64)) {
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
        if (!sums[i]) sums[i] = &allocate(i, Matrix::c, slabs[i], Area::blockOfC);
        compute(*sums[i], slabs[i], *a[i], b[i], factor);
      }
    }
  }

  /// Adds the other workers' partial sums to those of the first, in a fixed order.
  void addLayers(Tiles& sums, const Box& box) {
    for (std::size_t i = 1; i < sums.size(); ++i) {
      Tile& received = allocate(0, Matrix::c, box, Area::ring);
      copyFromPeer(received, *sums[i], box, sums[i]->users.back());
      compute(*sums[0], box, received, nullptr, Factor::one);
      sums[i] = nullptr;
    }
  }

  /// `sum` is the worker's block of C, or null if there were no slabs. `a` and `b` are null if the slabs
  /// covered all of k.
  void finishPanel(std::size_t worker, const Box& box, Tile* sum, Tile* a, Tile* b) {
    Tile* ringTile = problem_.readsC || !sum ? &allocate(worker, Matrix::c, box, Area::ring) : nullptr;
    if (problem_.readsC) upload(*ringTile, box);
    Tile& c = sum ? *sum : *ringTile;
    if (a) compute(c, box, *a, b, sum ? Factor::one : problem_.readsC ? Factor::beta : Factor::zero);
    if (sum && ringTile) compute(c, box, *ringTile, nullptr, Factor::beta);
    const auto computed = std::ranges::find(c.users.rbegin(), c.users.rend(), Stream::compute,
                                            [&](std::size_t step) { return result_.steps[step].stream; });
    addStep(stepOn(c, box, Stream::download), {*computed}, {&c});
  }

  void scheduleBlock(Boxes blocks) {
    Tiles sums = scheduleSlabs(blocks);
    if (grid_.isLayered) addLayers(sums, blocks.front());
    const bool keepsA = blocking_.residentAxis == m;
    const Tiles resident = fetch(keepsA ? Matrix::a : Matrix::b, blocks, Area::resident);
    for (Index index = 0; index < blocking_.panels; ++index) {
      const Boxes panels = piece(blocks, blocking_.panelAxis, index, blocking_.panels);
      const Tiles panelTiles = fetch(keepsA ? Matrix::b : Matrix::a, panels, Area::ring);
      for (std::size_t i = 0; i < panels.size(); ++i) {
        if (panels[i][blocking_.panelAxis].empty() || (!sums[i] && !panelTiles[i])) continue;
        finishPanel(i, panels[i], sums[i], (keepsA ? resident : panelTiles)[i],
                    (keepsA ? panelTiles : resident)[i]);
      }
    }
  }

  const Problem& problem_;
  const Grid& grid_;
  const Links& links_;
  const Blocking blocking_;
  std::vector<std::list<Tile>> tiles_;
  std::vector<Index> ringUsed_;
  Schedule result_;
};

}  // namespace

Schedule schedule(const Problem& problem, const Grid& grid, const Links& links) {
  return Scheduler(problem, grid, links).run();
}

}  // namespace gpuctx::detail::gemm_plan
