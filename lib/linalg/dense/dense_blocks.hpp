#pragma once

#include <gpuctx/dense_matrix.hpp>
#include <gpuctx/per_device.hpp>

#include "linalg/blas.hpp"
#include "linalg/dense/graph.hpp"
#include "linalg/matrix_argument.hpp"
#include "linalg/resident_matrix.hpp"

namespace gpuctx::detail {

/// A dense matrix that is not empty, stored as one block per device. The caller must have locked the devices.
///
/// For host vectors, each device reads x from pinned memory and writes its rows, or its partial sum, of A x
/// back there. The host then applies alpha and beta. So no GPU waits for another, and one graph serves every
/// product. The exception is a long pinned y with a layout by rows, which the GPUs update in place.
class DenseBlocks {
 public:
  /// Leaves the values uninitialized.
  DenseBlocks(const Blas& blas, Index rows, Index columns, const DenseLayout& layout);

  struct Block {
    Device* device;
    Range rows, columns;
    Index ld = 0;
    char op = 'N';
    DeviceMemory values = {};
    DeviceMemory x = {};          ///< one element per column
    DeviceMemory y = {};          ///< one element per row
    std::byte* result = nullptr;  ///< in pinned memory

    Operand matrix() const { return {values.data(), ld, op}; }
  };
  const std::vector<Block>& blocks() const { return blocks_; }

  /// Overwrites these rows and columns with `a`.
  void write(const DeviceScope& scope, Range rows, Range columns, const MatrixArgument& a) const;
  void multiply(const DeviceScope& scope, Number alpha, const MemoryRef& x, Number beta, const MemoryRef& y);
  /// Runs a product on all devices at once, and returns the time of each share of the layout.
  std::vector<double> secondsByShare(const DeviceScope& scope) const;

 private:
  /// y = alpha (the block's product) + beta y.
  struct Output {
    void* y;
    Number alpha = 1;
    Number beta = 0;
  };

  /// `x` is the whole vector, in memory that the GPU can read.
  void queueProduct(const Block& block, const void* x, const Output& output, cublasHandle_t handle,
                    cudaStream_t stream) const;
  Graph capture(Device& device, const void* x) const;
  void launch(const Block& block, const void* x) const;
  bool isMapped(const MemoryRef& vector) const;
  bool readsInPlace(const MemoryRef& x, bool byGraph);

  const Blas& blas_;
  const Index rows_;
  const Index columns_;
  const DenseLayout layout_;
  const Devices devices_;  ///< one per block
  std::vector<Block> blocks_;

  std::shared_ptr<void> pinned_;    ///< a copy of x, followed by the terms
  std::vector<const void*> terms_;  ///< A x is their sum
  PerDevice<Graph> graphs_;
  /// A graph has fixed addresses. If the first product's x is pinned, a second set of graphs reads any later
  /// x at that address in place.
  std::optional<const void*> firstXAddress_;
  PerDevice<Graph> firstXGraphs_;
};

}  // namespace gpuctx::detail
