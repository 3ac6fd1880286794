// A sparse matrix on its devices. Each multiplies the entries in its own columns by its part of x, in place,
// while the values that it needs from the others arrive; then it adds the rest.

#include <gpuctx/sparse_matrix.hpp>

#include <cusparse.h>
#include <algorithm>
#include <numeric>

#include "context/context_state.hpp"
#include "data/errands.hpp"
#include "data/exchange.hpp"
#include "linalg/arithmetic.hpp"
#include "linalg/resident.hpp"
#include "linalg/sparse_rows.hpp"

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

/// The bandwidths of the fastest devices, and 0 for the rest. One thread queues all their calls, so another
/// device is a gain only while a product would still take longer than that.
std::vector<double> weightsFor(double productBytes) {
  constexpr double secondsToQueue = 25e-6;
  const Devices& devices = ContextState::instance().ready(ContextState::instance().selected());
  const auto bandwidth = [&](std::size_t i) { return devices[i]->score(Score::bandwidth); };
  std::vector<std::size_t> ranked(devices.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::sort(ranked, {}, [&](std::size_t i) { return std::pair(-bandwidth(i), i); });
  std::vector<double> weights(devices.size());
  double total = 0;
  for (double count = 1; const std::size_t i : ranked) {
    if (productBytes < total * count++ * secondsToQueue) break;
    total += weights[i] = bandwidth(i);
  }
  return weights;
}

/// By the bytes that a product reads and writes, a row counts as one and a half entries.
Split splitRows(const GivenCsr& matrix, const SparseOptions& options) {
  std::vector<Index> costs(matrix.rows + 1);
  for (Index row = 0; row <= matrix.rows; ++row) costs[row] = 2 * matrix.start(row) + 3 * row;
  const double bytes =
      static_cast<double>(costs.back()) / 2 * static_cast<double>(matrix.values.elementBytes + 4);
  return GpuContext::instance().split(
      matrix.rows,
      {.weights = options.weights.empty() ? weightsFor(bytes) : options.weights, .runningCosts = costs});
}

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
                   ContextState::instance().runner.crew);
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
      std::vector<Errand> errands;
      for (Device* device : holdersOf(spread.split())) {
        const Range items = spread.split().rangeOf(device->id());
        void* here = spread.part(*device, items);
        void* there = static_cast<std::byte*>(vector.data) + items.begin * arithmetic_.bytes;
        if (direction == Direction::down) std::swap(here, there);
        errands.push_back({device, here, there, items.size() * arithmetic_.bytes});
      }
      queueErrands(errands, direction, {vector.isPinned ? Memory::pinned : Memory::pageable});
    };
    // Its own vectors are no concern of the default stream, so this needs the turn but no ordering.
    const auto turn = ContextState::instance().takeTurn("multiply");
    std::vector<Queue> queues;
    for (Device* device : holdersOf(columnSplit, holdersOf(rowSplit)))
      queues.push_back(Queue::mainOf(*device));
    leavingNothingQueued(queues, [&] {
      carry(Direction::up, x, *x_);
      if (beta != 0.0) carry(Direction::up, y, *y_);
      queueProduct(alpha, *x_, beta, *y_);
      carry(Direction::down, y, *y_);
      if (x.isPinned || y.isPinned) std::ranges::for_each(queues, waitFor);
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
                        ContextState::instance().runner.crew);
  return std::make_unique<Sparse>(type, matrix, options);
}

}  // namespace gpuctx::detail
