// Distributed SpMV. Each device multiplies its diagonal block by its own part of x while the elements of x
// that it needs from other devices are copied. Then it adds the product of its off-diagonal entries.

#include <gpuctx/sparse_matrix.hpp>

#include <algorithm>

#include "context/context_state.hpp"
#include "data/collective.hpp"
#include "data/errands.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/sparse/device_csr.hpp"
#include "linalg/sparse/remote_copy.hpp"
#include "linalg/sparse/row_split.hpp"

namespace gpuctx::detail {
namespace {

class SparseMatrixImpl final : public Resident {
 public:
  SparseMatrixImpl(cudaDataType elementType, const CsrArgument& matrix, const SparseOptions& options)
      : Resident(elementType), blas_(Blas::of(type)) {
    rowSplit = splitRows(matrix, options);
    columnSplit = proportionalSplit(rowSplit, matrix.columns);
    warmUp(*this);
    for (Device* device : holdersOf(rowSplit)) {
      const PartitionedRows partitioned =
          partitionRows(matrix, rowSplit.rangeOf(device->id()), columnSplit.rangeOf(device->id()),
                        columnSplit, ContextState::instance().runner.hostThreads);
      DeviceRows& rows = rows_.emplace_back(DeviceRows{device, {*device, blas_, partitioned.diagonal}});
      for (const HostCsr& csr : partitioned.offDiagonal) rows.offDiagonal.emplace_back(*device, blas_, csr);
      rows.received = {*device, nullptr,
                       partitioned.offDiagonal.empty() ? 0 : partitioned.offDiagonal.front().columns,
                       blas_.bytes};
      for (const RemoteRange& remote : partitioned.remoteRanges)
        remoteCopies_.emplace_back(remote, columnSplit.rangeOf(remote.owner), blas_, *device,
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
    const auto copy = [&](Direction direction, HostVector vector, const SpreadBytes& spread) {
      queueErrands(errandsFor(spread, vector.data, direction), direction,
                   vector.location.kind == Memory::pinned ? vector.location : Location{});
    };
    const auto turn = ContextState::instance().takeTurn("multiply");
    const std::vector<Device*> devices = holdersOf(*this);
    waitForHostVectors(devices);
    const MainQueues queues(devices);
    leavingNothingQueued(queues, [&] {
      copy(Direction::up, x, *x_);
      if (beta != 0.0) copy(Direction::up, y, *y_);
      if (overlap({x.data, x_->size() * blas_.bytes}, {y.data, y_->size() * blas_.bytes})) queues.wait();
      queueProduct(alpha, *x_, beta, *y_);
      copy(Direction::down, y, *y_);
      if (x.location.kind != Memory::pageable || y.location.kind != Memory::pageable) queues.wait();
    });
  }

  void multiplySpread(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) override {
    onDevicesOf(*this, [&] { queueProduct(alpha, x, beta, y); });
  }

  void queueProduct(Number alpha, const SpreadBytes& x, Number beta, const SpreadBytes& y) {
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

  const Blas& blas_;
  std::vector<DeviceRows> rows_;
  std::vector<RemoteCopy> remoteCopies_;
  std::unique_ptr<SpreadBytes> x_, y_;  ///< device copies of host vectors
};

}  // namespace

std::unique_ptr<Resident> makeSparse(cudaDataType type, Index rows, Index columns, Untyped rowPointers,
                                     Untyped columnIndices, Untyped values, const SparseOptions& options) {
  const auto turn = ContextState::instance().takeTurn("creating a SparseMatrix");
  const CsrArgument matrix(rows, columns, rowPointers, columnIndices, values, Blas::of(type),
                           ContextState::instance().runner.hostThreads);
  return std::make_unique<SparseMatrixImpl>(type, matrix, options);
}

}  // namespace gpuctx::detail
