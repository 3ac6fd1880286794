// Distributed SpMV. Each device multiplies its diagonal block by its own part of x while the elements of x
// that it needs from other devices are copied. Then it adds the product of its off-diagonal entries.

#include <gpuctx/sparse_matrix.hpp>

#include <algorithm>

#include "array/devices_of.hpp"
#include "context/selection.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/sparse/device_csr.hpp"
#include "linalg/sparse/remote_copy.hpp"
#include "linalg/tuning.hpp"

namespace gpuctx::detail {
namespace {

/// Returns the memory bandwidths of the fastest devices, and 0 for the rest. One thread queues the calls for
/// all devices, so another device helps only while the SpMV takes longer than queueing it.
std::vector<double> weightsFor(const Devices& devices, double productBytes) {
  std::vector<double> weights(devices.size());
  double total = 0;
  for (double count = 1; Device* device : fastestFirst(devices)) {
    if (productBytes < total * count++ * tuning::spmvSecondsPerDevice) break;
    total += weights[std::ranges::find(devices, device) - devices.begin()] = device->score(Score::bandwidth);
  }
  return weights;
}

std::vector<Index> runningCostsOf(const CsrArgument& matrix) {
  // Measured in the bytes that an SpMV reads and writes, a row costs as much as 1.5 entries.
  std::vector<Index> costs(matrix.rows + 1);
  for (Index row = 0; row <= matrix.rows; ++row) costs[row] = 2 * matrix.start(row) + 3 * row;
  return costs;
}

class SparseMatrixImpl final : public Resident {
 public:
  SparseMatrixImpl(ContextState& context, cudaDataType elementType, const CsrArgument& matrix, Split split)
      : Resident(elementType), context_(context), blas_(Blas::of(type)) {
    rowSplit = std::move(split);
    columnSplit = proportionalSplit(rowSplit, matrix.columns);
    warmUp(*this);
    for (Device* device : holdersOf(rowSplit)) {
      const PartitionedRows partitioned =
          partitionRows(matrix, rowSplit.rangeOf(device->id()), columnSplit.rangeOf(device->id()),
                        columnSplit, context.runner.hostThreads);
      DeviceRows& rows = rows_.emplace_back(DeviceRows{device, {*device, blas_, partitioned.diagonal}});
      for (const HostCsr& csr : partitioned.offDiagonal) rows.offDiagonal.emplace_back(*device, blas_, csr);
      rows.received = {*device, nullptr,
                       partitioned.offDiagonal.empty() ? 0 : partitioned.offDiagonal.front().columns,
                       blas_.bytes};
      for (const RemoteRange& remote : partitioned.remoteRanges)
        remoteCopies_.emplace_back(remote, columnSplit.rangeOf(remote.owner), blas_,
                                   deviceById(context.inventory(), remote.owner), *device,
                                   rows.received.data());
    }
  }

 private:
  struct DeviceRows {
    Device* device;
    DeviceCsr diagonal;
    std::vector<DeviceCsr> offDiagonal = {};
    DeviceMemory received = {};
  };

  void multiplyOnHost(Number alpha, HostVector x, Number beta, HostVector y) override {
    if (!x_) x_ = std::make_unique<SpreadBytes>(columnSplit, SpreadOptions{}, blas_.bytes);
    if (!y_) y_ = std::make_unique<SpreadBytes>(rowSplit, SpreadOptions{}, blas_.bytes);
    waitForHostVectors(context_, holdersOf(*this));
    x_->scatter(x.data, x_->size());
    if (beta != 0.0) y_->scatter(y.data, y_->size());
    multiply(alpha, *x_, beta, *y_);
    y_->gather(y.data, y_->size());
  }

  void multiplySpread(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) override {
    std::vector<Move> moves(remoteCopies_.size());
    std::ranges::transform(remoteCopies_, moves.begin(),
                           [&](const RemoteCopy& copy) { return copy.pack(x); });
    queueMoves(moves, [&] {
      for (DeviceRows& rows : rows_)
        rows.diagonal.multiply(alpha, x.part(*rows.device, columnSplit.rangeOf(rows.device->id())), beta,
                               y.part(*rows.device, rows.diagonal.rows));
    });
    for (DeviceRows& rows : rows_) {
      for (DeviceCsr& csr : rows.offDiagonal)
        csr.multiply(alpha, rows.received.data(), 1, y.part(*rows.device, csr.rows));
    }
  }

  ContextState& context_;
  const Blas& blas_;
  std::vector<DeviceRows> rows_;
  std::vector<RemoteCopy> remoteCopies_;
  std::unique_ptr<SpreadBytes> x_, y_;  ///< device copies of host vectors
};

}  // namespace

std::unique_ptr<Resident> makeSparse(cudaDataType type, Index rows, Index columns, Untyped rowPointers,
                                     Untyped columnIndices, Untyped values, const SparseOptions& options) {
  ContextState& context = ContextState::instance();
  const auto turn = context.takeTurn("creating a SparseMatrix");
  const CsrArgument matrix(rows, columns, rowPointers, columnIndices, values, Blas::of(type),
                           context.runner.hostThreads);
  const std::vector<Index> costs = runningCostsOf(matrix);
  const double bytes = static_cast<double>(costs.back()) / 2 * static_cast<double>(values.elementBytes + 4);
  const SplitOptions splitOptions{.weights = options.weights.empty()
                                                 ? weightsFor(context.ready(context.selected()), bytes)
                                                 : options.weights,
                                  .runningCosts = costs};
  return std::make_unique<SparseMatrixImpl>(context, type, matrix,
                                            GpuContext::instance().split(rows, splitOptions));
}

}  // namespace gpuctx::detail
