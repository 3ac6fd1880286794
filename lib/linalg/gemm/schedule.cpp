// Lists the steps of a GEMM block by block, first the slabs and then the panels, and places the matrices that
// they use in device memory. Read Note [How a GEMM is partitioned] in problem.hpp first: it defines m, n, k,
// box, layer, block, slab, panel, resident and ring.

#include "linalg/gemm/schedule.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "linalg/gemm/blocking.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

using Steps = std::vector<std::size_t>;
using Factor = Step::Factor;

/// Part of a matrix in a device's device memory.
struct Tile {
  std::size_t device;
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
        tiles_(grid.devices.size()),
        ringUsed_(grid.devices.size()) {
    result_.memory.resize(grid.devices.size());
  }

  Schedule run() && {
    Boxes boxes;
    for (const GridDevice& device : grid_.devices) boxes.push_back(device.box);
    for (Index i = 0; i < blocking_.residentAxisBlocks; ++i) {
      const Boxes strips = piece(boxes, blocking_.residentAxis, i, blocking_.residentAxisBlocks);
      for (Index j = 0; j < blocking_.panelAxisBlocks; ++j)
        scheduleBlock(piece(strips, blocking_.panelAxis, j, blocking_.panelAxisBlocks));
    }
    return std::move(result_);
  }

 private:
  /// Both have one entry per device. The tile for an empty box is null.
  using Boxes = std::vector<Box>;
  using Tiles = std::vector<Tile*>;
  enum class Area { blockOfC, resident, ring };

  static bool isEmpty(const Box& box) { return std::ranges::any_of(box, &Range::empty); }

  /// Cuts each box into `count` pieces along an axis, and keeps piece `index`.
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
        return other.device == steps[earlier].device && other.stream == steps[earlier].stream;
      };
      if (sharesStream(step)) continue;
      const auto same = std::ranges::find_if(step.dependencies,
                                             [&](std::size_t other) { return sharesStream(steps[other]); });
      if (same == step.dependencies.end()) {
        step.dependencies.push_back(earlier);
      } else {
        *same = std::max(*same, earlier);
      }
    }
    for (Tile* tile : used) tile->users.push_back(steps.size());
    steps.push_back(std::move(step));
    return steps.size() - 1;
  }

  Tile& allocate(std::size_t device, Matrix matrix, const Box& box, Area area) {
    const auto [rowAxis, columnAxis] = problem_.axesOf(matrix);
    const Index size = paddedSize(box[rowAxis].size(), box[columnAxis].size());
    const Blocking::Memory& memory = blocking_.memory[device];
    Index offset = area == Area::blockOfC ? 0 : memory.blockOfC;
    if (area == Area::ring) {
      Index& used = ringUsed_[device];
      if (used + size > memory.ring) used = 0;
      offset += memory.resident + std::exchange(used, used + size);
    }
    Tile tile{device,
              matrix,
              box[rowAxis],
              box[columnAxis],
              {offset, padded(box[rowAxis].size())},
              {offset, offset + size},
              {}};
    // Whatever writes the new tile must wait for the users of the old tiles that it overlaps. Each area is
    // allocated from its start, so an old tile is overwritten from its front.
    for (Tile& old : tiles_[device]) {
      if (old.memory.begin >= tile.memory.end || old.memory.end <= offset) continue;
      tile.previousUsers.insert(tile.previousUsers.end(), old.users.begin(), old.users.end());
      old.memory.begin = tile.memory.end;
    }
    tiles_[device].remove_if([](const Tile& old) { return old.memory.empty(); });
    result_.memory[device] = std::max(result_.memory[device], tile.memory.end);
    return tiles_[device].emplace_back(std::move(tile));
  }

  /// A step on the part of a tile that lies in a box.
  Step stepOn(const Tile& tile, const Box& box, Stream stream) const {
    const auto [rowAxis, columnAxis] = problem_.axesOf(tile.matrix);
    const Index offset =
        box[rowAxis].begin - tile.rows.begin + (box[columnAxis].begin - tile.columns.begin) * tile.view.ld;
    return {tile.device,  stream,         {}, {tile.view.offset + offset, tile.view.ld}, tile.matrix,
            box[rowAxis], box[columnAxis]};
  }

  std::size_t upload(Tile& tile, const Box& box) {
    return tile.writers.emplace_back(addStep(stepOn(tile, box, Stream::upload), tile.previousUsers, {&tile}));
  }

  /// Copies a part of `source` to `target`, after step `ready` has written it.
  void copyFromPeer(Tile& target, Tile& source, const Box& box, std::size_t ready) {
    Step step = stepOn(target, box, Stream::peerCopy);
    step.sourceDevice = source.device;
    step.source = stepOn(source, box, Stream::peerCopy).view;
    Steps dependencies = target.previousUsers;
    dependencies.push_back(ready);
    target.writers.push_back(addStep(std::move(step), dependencies, {&target, &source}));
  }

  /// Allocates and fills each device's tile of a matrix. Linked devices that need the same tile each upload a
  /// part of it, and copy the other parts from their peers.
  Tiles fetch(Matrix matrix, const Boxes& boxes, Area area) {
    Tiles tiles(boxes.size());
    for (std::size_t i = 0; i < boxes.size(); ++i)
      tiles[i] = isEmpty(boxes[i]) ? nullptr : &allocate(i, matrix, boxes[i], area);
    const auto [rowAxis, columnAxis] = problem_.axesOf(matrix);
    for (Tile* first : tiles) {
      if (!first || !first->writers.empty()) continue;
      Tiles group = tiles;
      std::erase_if(group, [&](const Tile* tile) {
        return !tile || tile->rows != first->rows || tile->columns != first->columns ||
               !tile->writers.empty() || (tile != first && !links_.contains({tile->device, first->device}));
      });
      for (Index index = 0; Tile* uploader : group) {
        const Box part = piece({boxes[first->device]}, columnAxis, index++, std::ssize(group)).front();
        if (isEmpty(part)) continue;
        const std::size_t uploaded = upload(*uploader, part);
        for (Tile* other : group) {
          if (links_.contains({other->device, uploader->device})) {
            copyFromPeer(*other, *uploader, part, uploaded);
          } else if (other != uploader) {
            upload(*other, part);
          }
        }
      }
    }
    return tiles;
  }

  /// Appends a compute step, which waits for the previous users of `c` and the copies that fill its tiles.
  void addComputeStep(Step step, const Tile& c, std::initializer_list<Tile*> used) {
    Steps dependencies = c.previousUsers;
    for (const Tile* tile : used)
      dependencies.insert(dependencies.end(), tile->writers.begin(), tile->writers.end());
    addStep(std::move(step), dependencies, used);
  }

  /// c = alpha * a * b + factor * c, within a box.
  void multiply(Tile& c, const Box& box, Tile& a, Tile& b, Factor factor) {
    Step step = stepOn(c, box, Stream::compute);
    step.a = stepOn(a, box, Stream::compute).view;
    step.b = stepOn(b, box, Stream::compute).view;
    step.depth = box[k].size();
    step.factor = factor;
    addComputeStep(std::move(step), c, {&c, &a, &b});
  }

  /// c += factor * addend, within a box.
  void add(Tile& c, const Box& box, Tile& addend, Factor factor) {
    Step step = stepOn(c, box, Stream::compute);
    step.addend = stepOn(addend, box, Stream::compute).view;
    step.factor = factor;
    addComputeStep(std::move(step), c, {&c, &addend});
  }

  /// Each slab reads and writes the whole block of C, so deeper slabs are more efficient. The depth grows by
  /// half, rounded down to a multiple of 64.
  Index nextSlabDepth(Index depth) const {
    return std::min(blocking_.maxSlabDepth, depth + depth / 2 / 64 * 64);
  }

  /// Returns each device's block of C, which holds the sum of its slabs, and shrinks `blocks` to the part of
  /// k that is left for the panels.
  Tiles scheduleSlabs(Boxes& blocks) {
    Tiles sums(blocks.size());
    for (Index depth = blocking_.firstSlabDepth;; depth = nextSlabDepth(depth)) {
      Boxes slabs = blocks;
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        Range& rest = blocks[i][k];
        slabs[i][k].end = rest.begin + std::min(depth, rest.size() - blocking_.panelDepth);
        rest.begin = slabs[i][k].end;
      }
      if (std::ranges::all_of(slabs, isEmpty)) return sums;
      const Tiles a = fetch(Matrix::a, slabs, Area::ring);
      const Tiles b = fetch(Matrix::b, slabs, Area::ring);
      for (std::size_t i = 0; i < slabs.size(); ++i) {
        if (!a[i]) continue;
        const Factor factor = sums[i] ? Factor::one : Factor::zero;
        if (!sums[i]) sums[i] = &allocate(i, Matrix::c, slabs[i], Area::blockOfC);
        multiply(*sums[i], slabs[i], *a[i], *b[i], factor);
      }
    }
  }

  /// Adds the other devices' partial sums to those of the first, in a fixed order.
  void addLayers(Tiles& sums, const Box& box) {
    for (std::size_t i = 1; i < sums.size(); ++i) {
      Tile& received = allocate(0, Matrix::c, box, Area::ring);
      copyFromPeer(received, *sums[i], box, sums[i]->users.back());
      add(*sums[0], box, received, Factor::one);
      sums[i] = nullptr;
    }
  }

  /// Completes a panel of C with the rest of k and with beta times the old C, and downloads it. `blockOfC`
  /// holds the sum of the slabs, and is null if there were none. `a` and `b` are null if the slabs covered
  /// all of k.
  void finishPanel(std::size_t device, const Box& box, Tile* blockOfC, Tile* a, Tile* b) {
    // This tile receives the old C. Without a block of C, the result is computed in it too.
    Tile* panelOfC = problem_.readsC || !blockOfC ? &allocate(device, Matrix::c, box, Area::ring) : nullptr;
    if (problem_.readsC) upload(*panelOfC, box);
    Tile& c = blockOfC ? *blockOfC : *panelOfC;
    if (blockOfC) {
      if (a) multiply(c, box, *a, *b, Factor::one);
      if (panelOfC) add(c, box, *panelOfC, Factor::beta);
    } else {
      multiply(c, box, *a, *b, problem_.readsC ? Factor::beta : Factor::zero);
    }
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
