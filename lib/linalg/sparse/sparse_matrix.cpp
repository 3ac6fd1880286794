// A sparse matrix on its devices. Each multiplies the entries in its own columns by its part of x, in place,
// while the values that it needs from the others arrive; then it adds the rest.

#include <gpuctx/sparse_matrix.hpp>

#include <cusparse.h>
#include <algorithm>

#include "context/context_state.hpp"
#include "data/collective.hpp"
#include "data/errands.hpp"
#include "data/exchange.hpp"
#include "linalg/blas.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/sparse/partitioned_rows.hpp"
#include "linalg/sparse/row_split.hpp"

namespace gpuctx::detail {
namespace {

template <class Descriptor>
using Owned = std::unique_ptr<Descriptor, cusparseStatus_t (*)(const Descriptor*)>;

Owned<cusparseDnVecDescr> describe(Index size, const void* values, cudaDataType type) {
  cusparseDnVecDescr_t made = nullptr;
  check(cusparseCreateDnVec(&made, size, const_cast<void*>(values), type), "describing a vector");
  return {made, cusparseDestroyDnVec};
}

DeviceMemory upload(Device& device, const void* data, Index count, std::size_t each) {
  DeviceMemory memory(device, nullptr, count, each);
  copyBytes(memory.data(), data, memory.bytes());
  return memory;
}

DeviceMemory upload(Device& device, const IndexArray& indices) {
  return upload(device, indices.data.get(), indices.size, indices.elementBytes);
}

cusparseIndexType_t typeOf(const IndexArray& indices) {
  return indices.elementBytes == 4 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;
}

/// A HostCsr on a device.
class DeviceCsr {
 public:
  DeviceCsr(Device& device, const Arithmetic& arithmetic, const HostCsr& csr)
      : rows(csr.rows),
        columns(csr.columns),
        arithmetic_(arithmetic),
        rowPointers_(upload(device, csr.rowPointers)),
        columnIndices_(upload(device, csr.columnIndices)),
        values_(upload(device, csr.values, csr.columnIndices.size, arithmetic.bytes)) {
    if (values_.bytes() == 0) return;
    cusparseSpMatDescr_t made = nullptr;
    check(cusparseCreateCsr(&made, rows.size(), columns, csr.columnIndices.size, rowPointers_.data(),
                            columnIndices_.data(), values_.data(), typeOf(csr.rowPointers),
                            typeOf(csr.columnIndices), CUSPARSE_INDEX_BASE_ZERO, arithmetic.type),
          "describing a sparse matrix");
    descriptor_.reset(made);
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, 1, values_.data(), 1, values_.data(), &bytes);  // it reads no vector
    workspace_ = {device, nullptr, static_cast<Index>(bytes), 1};
  }

  void multiply(Number alpha, const void* x, Number beta, void* y) {
    if (!descriptor_) return scale(rowPointers_.device(), arithmetic_.type, rows.size(), beta, y);
    if (!isPrepared_) call(cusparseSpMV_preprocess, alpha, x, beta, y, workspace_.data());
    isPrepared_ = true;
    call(cusparseSpMV, alpha, x, beta, y, workspace_.data());
  }

  Range rows;
  Index columns;

 private:
  void call(auto* function, Number alpha, const void* x, Number beta, void* y, auto* last) const {
    Device& device = rowPointers_.device();
    const Handles handles(device);
    check(function(device.cusparse(), CUSPARSE_OPERATION_NON_TRANSPOSE, arithmetic_.encode(alpha),
                   descriptor_.get(), describe(columns, x, arithmetic_.type).get(), arithmetic_.encode(beta),
                   describe(rows.size(), y, arithmetic_.type).get(), arithmetic_.type,
                   CUSPARSE_SPMV_ALG_DEFAULT, last),
          "multiplying by a sparse matrix");
  }

  const Arithmetic& arithmetic_;
  bool isPrepared_ = false;
  DeviceMemory rowPointers_, columnIndices_, values_, workspace_;
  Owned<cusparseSpMatDescr> descriptor_{nullptr, cusparseDestroySpMat};
};

/// What one device sends another of its part of x.
class Parcel {
 public:
  Parcel(const Need& need, Range owned, const Arithmetic& arithmetic, Device& to, std::byte* needed)
      : owned_(owned),
        span_(need.span),
        type_(arithmetic.type),
        move_{&to, needed + need.offset * arithmetic.bytes, &GpuContext::instance().device(need.owner),
              nullptr, need.size() * arithmetic.bytes} {
    if (!need.picks.data) return;
    picks_ = upload(*move_.from, need.picks);
    picked_ = {*move_.from, nullptr, need.size(), arithmetic.bytes};
    cusparseSpVecDescr_t made = nullptr;
    check(cusparseCreateSpVec(&made, owned.size(), need.size(), picks_.data(), picked_.data(),
                              typeOf(need.picks), CUSPARSE_INDEX_BASE_ZERO, type_),
          "describing a vector");
    descriptor_.reset(made);
  }

  /// Queues what the sender must do, and returns the move.
  Move pack(const SpreadBytes& x) const {
    Move move = move_;
    move.source = descriptor_ ? picked_.data() : x.part(*move.from, span_);
    if (!descriptor_) return move;
    const Handles handles(*move.from);
    check(cusparseGather(move.from->cusparse(),
                         describe(owned_.size(), x.part(*move.from, owned_), type_).get(), descriptor_.get()),
          "picking from a vector");
    return move;
  }

 private:
  Range owned_, span_;
  cudaDataType type_;
  Move move_;
  DeviceMemory picks_, picked_;
  Owned<cusparseSpVecDescr> descriptor_{nullptr, cusparseDestroySpVec};
};

class Sparse final : public Resident {
 public:
  Sparse(cudaDataType elementType, const GivenCsr& matrix, const SparseOptions& options)
      : Resident(elementType), arithmetic_(Arithmetic::of(type)) {
    rowSplit = splitRows(matrix, options);
    columnSplit = alongOtherSide(rowSplit, matrix.columns);
    warmUp(*this);
    for (Device* device : holdersOf(rowSplit)) {
      const SortedRows sorted =
          sortRows(matrix, rowSplit.rangeOf(device->id()), columnSplit.rangeOf(device->id()), columnSplit,
                   ContextState::instance().runner.hostThreads);
      Rows& rows = rows_.emplace_back(Rows{device, {*device, arithmetic_, sorted.own}});
      for (const HostCsr& csr : sorted.foreign) rows.foreign.emplace_back(*device, arithmetic_, csr);
      rows.needed = {*device, nullptr, sorted.foreign.empty() ? 0 : sorted.foreign.front().columns,
                     arithmetic_.bytes};
      for (const Need& need : sorted.needs)
        parcels_.emplace_back(need, columnSplit.rangeOf(need.owner), arithmetic_, *device,
                              rows.needed.data());
    }
  }

 private:
  struct Rows {
    Device* device;
    DeviceCsr own;
    std::vector<DeviceCsr> foreign = {};
    DeviceMemory needed = {};
  };

  void multiplyOnHost(Number alpha, HostVector x, Number beta, HostVector y) override {
    if (!x_) x_ = std::make_unique<SpreadBytes>(columnSplit, SpreadOptions{}, arithmetic_.bytes);
    if (!y_) y_ = std::make_unique<SpreadBytes>(rowSplit, SpreadOptions{}, arithmetic_.bytes);
    const auto carry = [&](Direction direction, HostVector vector, const SpreadBytes& spread) {
      queueErrands(errandsFor(spread, vector.data, direction), direction,
                   vector.location.kind == Memory::pinned ? vector.location : Location{});
    };
    const auto turn = ContextState::instance().takeTurn("multiply");
    const std::vector<Device*> devices = holdersOf(*this);
    waitForHostVectors(devices);
    const MainQueues queues(devices);
    leavingNothingQueued(queues, [&] {
      carry(Direction::up, x, *x_);
      if (beta != 0.0) carry(Direction::up, y, *y_);
      if (overlap({x.data, x_->size() * arithmetic_.bytes}, {y.data, y_->size() * arithmetic_.bytes}))
        queues.wait();
      queueProduct(alpha, *x_, beta, *y_);
      carry(Direction::down, y, *y_);
      if (x.location.kind != Memory::pageable || y.location.kind != Memory::pageable) queues.wait();
    });
  }

  void multiplySpread(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) override {
    onDevicesOf(*this, [&] { queueProduct(alpha, x, beta, y); });
  }

  void queueProduct(Number alpha, const SpreadBytes& x, Number beta, const SpreadBytes& y) {
    std::vector<Move> moves(parcels_.size());
    std::ranges::transform(parcels_, moves.begin(), [&](const Parcel& parcel) { return parcel.pack(x); });
    queueMoves(moves, [&] {
      for (Rows& rows : rows_)
        rows.own.multiply(alpha, x.part(*rows.device, columnSplit.rangeOf(rows.device->id())), beta,
                          y.part(*rows.device, rows.own.rows));
    });
    for (Rows& rows : rows_) {
      for (DeviceCsr& csr : rows.foreign)
        csr.multiply(alpha, rows.needed.data(), 1, y.part(*rows.device, csr.rows));
    }
  }

  const Arithmetic& arithmetic_;
  std::vector<Rows> rows_;
  std::vector<Parcel> parcels_;
  std::unique_ptr<SpreadBytes> x_, y_;  ///< for host vectors
};

}  // namespace

std::unique_ptr<Resident> makeSparse(cudaDataType type, Index rows, Index columns, Untyped rowPointers,
                                     Untyped columnIndices, Untyped values, const SparseOptions& options) {
  const auto turn = ContextState::instance().takeTurn("making a SparseMatrix");
  const GivenCsr matrix(rows, columns, rowPointers, columnIndices, values, Arithmetic::of(type),
                        ContextState::instance().runner.hostThreads);
  return std::make_unique<Sparse>(type, matrix, options);
}

}  // namespace gpuctx::detail
