#pragma once

#include <gpuctx/dense_matrix.hpp>
#include <gpuctx/per_device.hpp>

#include "linalg/blas.hpp"
#include "linalg/dense/graph.hpp"
#include "linalg/resident_matrix.hpp"

namespace gpuctx::detail {

/// A dense matrix in one layout. It has elements, and its caller has the context's turn.
///
/// In a product with host vectors each device reads x from pinned memory and writes its part, or its term, of
/// A x there. The host applies alpha and beta. So no GPU waits for another, and one graph serves all
/// products. Only a long y that is pinned and cut by rows is finished by the GPUs, where it lies.
class DenseBlocks {
 public:
  /// The values are not set.
  DenseBlocks(const Arithmetic& arithmetic, Index rows, Index columns, const DenseLayout& layout);

  struct Block {
    Device* device;
    Range rows, columns;
    Index ld = 0;
    char op = 'N';
    DeviceMemory values = {};
    DeviceMemory x = {};  ///< room for its columns
    DeviceMemory y = {};  ///< and its rows
    std::byte* result = nullptr;

    Operand matrix() const { return {values.data(), ld, op}; }
  };
  const std::vector<Block>& blocks() const { return blocks_; }

  /// `a` is at the first of these rows and columns.
  void write(Range rows, Range columns, const void* a, Index lda) const;
  void multiply(Number alpha, HostVector x, Number beta, HostVector y);
  /// Each share's time for its part of that, all running at once.
  std::vector<double> secondsByShare() const;

 private:
  /// Where a block's product goes, and how.
  struct Target {
    void* y;
    Number alpha = 1;
    Number beta = 0;
  };

  /// `x` is the whole vector, where a GPU can read it.
  void queueProduct(const Block& block, const void* x, const Target& target, cublasHandle_t handle,
                    cudaStream_t stream) const;
  Graph capture(Device& device, const void* x) const;
  void launch(const Block& block, const void* x) const;
  bool isMapped(HostVector vector) const;
  bool readsInPlace(HostVector x, bool byGraph);

  const Arithmetic& arithmetic_;
  const Index rows_;
  const Index columns_;
  const DenseLayout layout_;
  std::vector<Block> blocks_;
  std::vector<Device*> devices_;  ///< by block

  std::shared_ptr<void> pinned_;  ///< x, then the terms
  std::vector<const void*> terms_;
  PerDevice<Graph> graphs_;
  /// A graph keeps its addresses. If the first x is pinned, later ones there are read in place, by graphs of
  /// their own.
  std::optional<const void*> firstX_;
  PerDevice<Graph> firstXGraphs_;
};

/// The layout on the active devices whose products with host vectors are fastest. The caller has the turn.
DenseLayout searchLayout(const Arithmetic& arithmetic, Index rows, Index columns);

}  // namespace gpuctx::detail
