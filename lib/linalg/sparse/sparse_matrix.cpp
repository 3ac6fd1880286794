// Distributed SpMV. Each device multiplies its diagonal block by its own part of x while the elements of x
// that it needs from other devices are copied. Then it adds the product of its off-diagonal entries.

#include <gpuctx/sparse_matrix.hpp>

#include <algorithm>

#include "array/devices_of.hpp"
#include "array/spread_copy.hpp"
#include "context/selection.hpp"
#include "copy/footprint.hpp"
#include "core/tuning.hpp"
#include "device/default_stream.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/sparse/device_csr.hpp"
#include "linalg/sparse/remote_copy.hpp"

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
  SparseMatrixImpl(Node& node, cudaDataType elementType, const CsrArgument& matrix, Split split)
      : Resident(elementType), blas_(Blas::of(type)) {
    rowSplit = std::move(split);
    columnSplit = proportionalSplit(rowSplit, matrix.columns);
    warmUp(*this);
    for (Device* device : devicesOf(rowSplit)) {
      const PartitionedRows partitioned =
          partitionRows(matrix, rowSplit.rangeOf(device->id()), columnSplit.rangeOf(device->id()),
                        columnSplit, node.hostThreads);
      DeviceRows& rows = rows_.emplace_back(DeviceRows{device, {*device, blas_, partitioned.diagonal}});
      for (const HostCsr& csr : partitioned.offDiagonal) rows.offDiagonal.emplace_back(*device, blas_, csr);
      rows.received = {*device, nullptr,
                       partitioned.offDiagonal.empty() ? 0 : partitioned.offDiagonal.front().columns,
                       blas_.bytes};
      for (const RemoteRange& remote : partitioned.remoteRanges)
        remoteCopies_.emplace_back(remote, columnSplit.rangeOf(remote.owner), blas_,
                                   deviceById(node, remote.owner), *device, rows.received.data());
    }
  }

 private:
  struct DeviceRows {
    Device* device;
    DeviceCsr diagonal;
    std::vector<DeviceCsr> offDiagonal = {};
    DeviceMemory received = {};
  };

  void multiplyOnHost(Number alpha, const MemoryRef& x, Number beta, const MemoryRef& y) override {
    if (const std::lock_guard lock(mutex_); !y_) {
      x_ = std::make_unique<SpreadBytes>(columnSplit, SpreadOptions{}, blas_.bytes);
      y_ = std::make_unique<SpreadBytes>(rowSplit, SpreadOptions{}, blas_.bytes);
    }
    const DeviceScope scope = lockForHostVectors(*this);
    const Devices devices = devicesOf(*this);
    synchronizeMainAndDefaultStreams(devices, scope.devices());
    const std::vector<StreamRef> streams = mainStreamsOf(devices);
    const auto copy = [&](const SpreadBytes& spread, const MemoryRef& vector, Direction direction) {
      // Managed memory is treated as pageable, so that it stays on the host.
      spreadCopy(spread, vector.gpu ? MemoryRef().at(vector.data) : vector, direction).enqueue();
    };
    const auto synchronize = [&] { std::ranges::for_each(streams, &StreamRef::synchronize); };
    synchronizeOnError(streams, [&] {
      copy(*x_, x, Direction::upload);
      if (beta != 0.0) copy(*y_, y, Direction::upload);
      if (Footprint{x.data, x_->size() * blas_.bytes}.overlaps({y.data, y_->size() * blas_.bytes}))
        synchronize();
      multiplySpread(alpha, *x_, beta, *y_);
      copy(*y_, y, Direction::download);
      synchronize();
    });
  }

  void multiplySpread(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) override {
    CopyBatch batch;
    for (const RemoteCopy& copy : remoteCopies_) batch.copy(copy.pack(x));
    batch.enqueue([&] {
      for (DeviceRows& rows : rows_)
        rows.diagonal.multiply(alpha, x.part(*rows.device, columnSplit.rangeOf(rows.device->id())), beta,
                               y.part(*rows.device, rows.diagonal.rows));
    });
    for (DeviceRows& rows : rows_) {
      for (DeviceCsr& csr : rows.offDiagonal)
        csr.multiply(alpha, rows.received.data(), 1, y.part(*rows.device, csr.rows));
    }
  }

  const Blas& blas_;
  std::vector<DeviceRows> rows_;
  std::vector<RemoteCopy> remoteCopies_;
  std::mutex mutex_;                    ///< guards the creation of the next two
  std::unique_ptr<SpreadBytes> x_, y_;  ///< device copies of host vectors
};

}  // namespace

std::unique_ptr<Resident> makeSparse(cudaDataType type, Index rows, Index columns, Untyped rowPointers,
                                     Untyped columnIndices, Untyped values, const SparseOptions& options) {
  ContextState& context = ContextState::instance();
  const CsrArgument matrix(rows, columns, rowPointers, columnIndices, values, Blas::of(type), context.node());
  const std::vector<Index> costs = runningCostsOf(matrix);
  const double bytes = static_cast<double>(costs.back()) / 2 * static_cast<double>(values.elementBytes + 4);
  const SplitOptions splitOptions{
      .weights = options.weights.empty() ? weightsFor(context.ready(), bytes) : options.weights,
      .runningCosts = costs};
  const Split split = GpuContext::instance().split(rows, splitOptions);
  const DeviceScope scope("creating a SparseMatrix", devicesOf(split));
  return std::make_unique<SparseMatrixImpl>(context.node(), type, matrix, split);
}

}  // namespace gpuctx::detail
