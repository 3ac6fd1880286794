#pragma once

#include "linalg/blas.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/scoped_handles.hpp"
#include "linalg/sparse/descriptor.hpp"

namespace gpuctx::detail {

/// A copy of a HostCsr in device memory.
class DeviceCsr {
 public:
  DeviceCsr(Device& device, const Blas& blas, const HostCsr& csr)
      : rows(csr.rows),
        columns(csr.columns),
        blas_(blas),
        rowPointers_(uploadArray(device, csr.rowPointers)),
        columnIndices_(uploadArray(device, csr.columnIndices)),
        values_(uploadArray(device, csr.values, csr.columnIndices.size, blas.bytes)) {
    if (values_.bytes() == 0) return;
    cusparseSpMatDescr_t descriptor = nullptr;
    check(cusparseCreateCsr(&descriptor, rows.size(), columns, csr.columnIndices.size, rowPointers_.data(),
                            columnIndices_.data(), values_.data(), indexTypeOf(csr.rowPointers),
                            indexTypeOf(csr.columnIndices), CUSPARSE_INDEX_BASE_ZERO, blas.type),
          "creating a sparse matrix descriptor");
    descriptor_.reset(descriptor);
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, 1, values_.data(), 1, values_.data(), &bytes);  // the vectors are not read
    workspace_ = {device, nullptr, static_cast<Index>(bytes), 1};
  }

  void multiply(Number alpha, const void* x, Number beta, void* y) {
    if (!descriptor_) return scale(rowPointers_.device(), blas_.type, rows.size(), beta, y);
    if (!isPrepared_) call(cusparseSpMV_preprocess, alpha, x, beta, y, workspace_.data());
    isPrepared_ = true;
    call(cusparseSpMV, alpha, x, beta, y, workspace_.data());
  }

  Range rows;
  Index columns;

 private:
  void call(auto* function, Number alpha, const void* x, Number beta, void* y, auto* last) const {
    Device& device = rowPointers_.device();
    const ScopedHandles handles(device);
    check(function(device.cusparse(), CUSPARSE_OPERATION_NON_TRANSPOSE, blas_.encode(alpha),
                   descriptor_.get(), describeVector(columns, x, blas_.type).get(), blas_.encode(beta),
                   describeVector(rows.size(), y, blas_.type).get(), blas_.type, CUSPARSE_SPMV_ALG_DEFAULT,
                   last),
          "multiplying by a sparse matrix");
  }

  const Blas& blas_;
  bool isPrepared_ = false;
  DeviceMemory rowPointers_, columnIndices_, values_, workspace_;
  Descriptor<cusparseSpMatDescr> descriptor_{nullptr, cusparseDestroySpMat};
};

}  // namespace gpuctx::detail
