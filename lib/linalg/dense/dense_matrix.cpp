#include <gpuctx/dense_matrix.hpp>

#include <ostream>

#include "array/devices_of.hpp"
#include "copy/copy_batch.hpp"
#include "linalg/dense/dense_blocks.hpp"
#include "linalg/dense/layout_search.hpp"
#include "linalg/scoped_handles.hpp"

namespace gpuctx {
namespace detail {
namespace {

class DenseMatrixImpl final : public Resident {
 public:
  DenseMatrixImpl(cudaDataType elementType, Index rows, Index columns, DenseLayout chosen)
      : Resident(elementType), layout(std::move(chosen)), blas_(Blas::of(type)) {
    const bool byRows = layout.cut == Cut::rows;
    if (const Range covered = layout.split.range();
        layout.split.size() == 0 || covered != Range{0, byRows ? rows : columns}) {
      throwInvalid("the layout's split covers [{}, {}), but the matrix has {} {}", covered.begin, covered.end,
                   byRows ? rows : columns, byRows ? "rows" : "columns");
    }
    rowSplit = proportionalSplit(layout.split, rows);
    columnSplit = proportionalSplit(layout.split, columns);
    warmUp(*this);
    if (rows > 0 && columns > 0) blocks = std::make_unique<DenseBlocks>(blas_, rows, columns, layout);
  }

  const DenseLayout layout;
  std::unique_ptr<DenseBlocks> blocks;  ///< null if the matrix is empty

 private:
  void multiplyOnHost(Number alpha, const MemoryRef& x, Number beta, const MemoryRef& y) override {
    blocks->multiply(lockForHostVectors(*this), alpha, x, beta, y);
  }

  void multiplySpread(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) override {
    layout.cut == Cut::rows ? gatherAndMultiply(alpha, x, beta, y) : multiplyAndAdd(alpha, x, beta, y);
  }

  void gemv(const DenseBlocks::Block& block, Number alpha, const void* x, Number beta, void* y) const {
    blas_.gemv(ScopedHandles(*block.device), block.rows.size(), block.columns.size(), blas_.encode(alpha),
               block.matrix(), x, blas_.encode(beta), y);
  }

  void gatherAndMultiply(Number alpha, const SpreadBytes& x, Number beta, const SpreadBytes& y) const {
    const Devices owners = devicesOf(columnSplit);
    const auto ownsAllOfX = [&](const DenseBlocks::Block& block) {
      return owners == std::vector{block.device};
    };
    CopyBatch batch;
    for (const DenseBlocks::Block& block : blocks->blocks()) {
      for (Device* owner : ownsAllOfX(block) ? Devices() : owners) {
        const Range part = columnSplit.rangeOf(owner->id());
        batch.copy({MemoryRef::ownedBy(*block.device, block.x.data() + part.begin * blas_.bytes),
                    MemoryRef::ownedBy(*owner, x.part(*owner, part)), part.size() * blas_.bytes});
      }
    }
    batch.enqueue();
    for (const DenseBlocks::Block& block : blocks->blocks())
      gemv(block, alpha, ownsAllOfX(block) ? x.part(*block.device, block.columns) : block.x.data(), beta,
           y.part(*block.device, block.rows));
  }

  void multiplyAndAdd(Number alpha, const SpreadBytes& x, Number beta, const SpreadBytes& y) const {
    for (const DenseBlocks::Block& block : blocks->blocks())
      gemv(block, alpha, x.part(*block.device, block.columns), 0, block.y.data());
    CopyBatch batch;
    for (Device* owner : devicesOf(rowSplit)) {
      const Range part = rowSplit.rangeOf(owner->id());
      scale(*owner, type, part.size(), beta, y.part(*owner, part));
      for (const DenseBlocks::Block& block : blocks->blocks()) {
        const MemoryRef term = MemoryRef::ownedBy(*block.device, block.y.data() + part.begin * blas_.bytes);
        batch.accumulate({MemoryRef::ownedBy(*owner, y.part(*owner, part)), term, part.size() * blas_.bytes},
                         blas_.real().bytes);
      }
    }
    batch.enqueue();
  }

  const Blas& blas_;
};

/// Checks the argument. If it is in a GPU's memory, returns that GPU's devices, whose work may be writing it.
Devices validate(Node& node, const MatrixArgument& matrix) {
  matrix.validateShape();
  if (matrix.rows == 0 || matrix.columns == 0) return {};
  const PhysicalGpu* gpu = MemoryRef::locate(node, matrix.data, matrix.bytes(), matrix.name).gpu;
  return gpu ? gpu->devices : Devices();
}

}  // namespace

std::unique_ptr<Resident> makeDense(cudaDataType type, Index rows, Index columns, const void* a, Index lda,
                                    const std::optional<DenseLayout>& layout) {
  requireNotNegative(rows, "rows");
  requireNotNegative(columns, "columns");
  const Blas& blas = Blas::of(type);
  ContextState& context = ContextState::instance();
  const MatrixArgument values{"a", "lda", a, rows, columns, lda, blas.bytes};
  const Devices writers = validate(context.node(), values);
  const Devices targets = layout ? devicesOf(layout->split) : context.ready();
  Devices all = targets;
  std::ranges::copy(writers, std::back_inserter(all));
  const DeviceScope scope("creating a DenseMatrix", all);
  std::ranges::for_each(writers, &Device::synchronize);
  const bool hasElements = rows > 0 && columns > 0;
  DenseLayout chosen = layout        ? *layout
                       : hasElements ? searchLayout(scope, targets, blas, rows, columns)
                                     : DenseLayout{Cut::rows, GpuContext::instance().split(rows)};
  auto dense = std::make_unique<DenseMatrixImpl>(type, rows, columns, std::move(chosen));
  if (hasElements) dense->blocks->write(scope, {0, rows}, {0, columns}, values);
  return dense;
}

const DenseLayout& layoutOf(const Resident& dense) {
  return static_cast<const DenseMatrixImpl&>(dense).layout;
}

void update(Resident& dense, Range rows, Range columns, const void* a, Index lda) {
  const auto requireWithin = [](Range given, const Split& split, const char* name) {
    if (given.begin < 0 || given.end < given.begin || given.end > split.range().end)
      throwInvalid("{} [{}, {}) are to be updated, but the matrix has {}", name, given.begin, given.end,
                   split.range().end);
  };
  requireWithin(rows, dense.rowSplit, "rows");
  requireWithin(columns, dense.columnSplit, "columns");
  const MatrixArgument values{"a", "lda", a, rows.size(), columns.size(), lda, Blas::of(dense.type).bytes};
  const Devices writers = validate(ContextState::instance().node(), values);
  auto& matrix = static_cast<DenseMatrixImpl&>(dense);
  const DeviceScope scope("update", devicesOf(matrix.layout.split, writers));
  std::ranges::for_each(writers, &Device::synchronize);
  if (!rows.empty() && !columns.empty()) matrix.blocks->write(scope, rows, columns, values);
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const DenseLayout& layout) {
  return out << (layout.cut == Cut::rows ? "rows" : "columns") << (layout.transposed ? ", transposed" : "")
             << (layout.graph ? ", as a graph" : "") << ": " << layout.split;
}

}  // namespace gpuctx
