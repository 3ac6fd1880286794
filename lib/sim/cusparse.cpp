// cuSPARSE's handles, its product of a CSR matrix and a vector, and its gather.

#include <cusparse.h>

#include "library_call.hpp"
#include "report.hpp"

using namespace gpuctx::sim;

namespace {

using Int = std::int64_t;

struct Csr {
  Int rows, columns, nonZeros;
  const void* rowPointers;
  const void* columnIndices;
  const void* values;
  cusparseIndexType_t indexType;
  Int base;
  cudaDataType type;
};

struct Vector {
  Int size;
  void* values;
  cudaDataType type;
};

struct SparseVector {
  Int size, count;
  const void* indices;
  void* values;
  cusparseIndexType_t indexType;
  Int base;
};

auto& sparseVectors = *new Registry<SparseVector, cusparseSpVecDescr_t>("sparse vector");
auto& sparseHandles = *new Registry<LibraryHandle, cusparseHandle_t>("cuSPARSE handle");
auto& matrices = *new Registry<Csr, cusparseSpMatDescr_t>("sparse matrix");
auto& vectors = *new Registry<Vector, cusparseDnVecDescr_t>("dense vector");

/// Not 0, so that a program which ignores the size that it is told is detected.
constexpr std::size_t workspaceBytes = 64;

cusparseStatus_t sparseCall(const std::function<void()>& body, const char* name = __builtin_FUNCTION()) {
  switch (call(body, name)) {
    case cudaSuccess:
      return CUSPARSE_STATUS_SUCCESS;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidResourceHandle:
      return CUSPARSE_STATUS_INVALID_VALUE;
    case cudaErrorMemoryAllocation:
      return CUSPARSE_STATUS_ALLOC_FAILED;
    case cudaErrorNotSupported:
      return CUSPARSE_STATUS_NOT_SUPPORTED;
    default:
      return CUSPARSE_STATUS_EXECUTION_FAILED;
  }
}

LibraryHandle& handleAt(cusparseHandle_t handle) {
  LibraryHandle& found = *sparseHandles.at(handle);
  found.requireAlive("handle");
  gpuAt(found.context->ordinal);
  return found;
}

struct Product {
  cusparseOperation_t op;
  const void* alpha;
  Csr a;
  Vector x;
  const void* beta;
  Vector y;

  void requireShapes(cudaDataType computeType) const {
    const bool plain = op == CUSPARSE_OPERATION_NON_TRANSPOSE;
    require(x.size == (plain ? a.columns : a.rows) && y.size == (plain ? a.rows : a.columns));
    if (a.type != computeType || x.type != computeType || y.type != computeType) {
      reportAndExit("cusparseSpMV in mixed precision is not simulated");
    }
  }

  template <class T, class I>
  void submit(LibraryCall& libraryCall) const {
    const I* starts =
        libraryCall.matrix(static_cast<const I*>(a.rowPointers), a.rows > 0 ? a.rows + 1 : 0, 1, 0);
    const I* columns = libraryCall.matrix(static_cast<const I*>(a.columnIndices), a.nonZeros, 1, 0);
    const T* values = libraryCall.matrix(static_cast<const T*>(a.values), a.nonZeros, 1, 0);
    const T* in = libraryCall.matrix(static_cast<const T*>(x.values), x.size, 1, 0);
    T* out = libraryCall.matrix(static_cast<T*>(y.values), y.size, 1, 0);
    libraryCall.submit([=, *this, al = libraryCall.scalar(static_cast<const T*>(alpha)),
                        be = libraryCall.scalar(static_cast<const T*>(beta))] {
      if (a.rows > 0 && (starts[0] != a.base || starts[a.rows] - a.base != a.nonZeros)) {
        return report("cusparseSpMV: the row pointers do not run from the base to the count of non-zeros");
      }
      std::vector<T> sums(y.size);
      for (Int row = 0; row < a.rows; ++row) {
        for (Int k = starts[row] - a.base; k < starts[row + 1] - a.base; ++k) {
          const Int column = k >= 0 && k < a.nonZeros ? columns[k] - a.base : -1;
          if (column < 0 || column >= a.columns)
            return report(fmt::format("cusparseSpMV: row {} is out of range", row));
          T value = values[k];
          if constexpr (!std::is_floating_point_v<T>) {
            if (op == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE) value = std::conj(value);
          }
          const bool plain = op == CUSPARSE_OPERATION_NON_TRANSPOSE;
          sums[plain ? row : column] += value * in[plain ? column : row];
        }
      }
      const T factor = al();
      const T keep = be();
      for (Int i = 0; i < y.size; ++i) out[i] = factor * sums[i] + (keep == T(0) ? T(0) : keep * out[i]);
    });
  }

  template <class I>
  void submit(LibraryCall& libraryCall, cudaDataType type) const {
    if (type == CUDA_R_32F) return submit<float, I>(libraryCall);
    if (type == CUDA_R_64F) return submit<double, I>(libraryCall);
    if (type == CUDA_C_32F) return submit<std::complex<float>, I>(libraryCall);
    if (type == CUDA_C_64F) return submit<std::complex<double>, I>(libraryCall);
    reportAndExit("cusparseSpMV is simulated for float, double and their complex types only");
  }
};

}  // namespace

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  return sparseCall([&] { *handle = sparseHandles.add(std::make_shared<LibraryHandle>("cusparse", 0)); });
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  return sparseCall([&] {
    handleAt(handle).destroy();
    sparseHandles.remove(handle);
  });
}

cusparseStatus_t cusparseGetVersion(cusparseHandle_t /*handle*/, int* version) {
  *version = CUSPARSE_VERSION;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  return sparseCall([&] { handleAt(handle).stream = stream; });
}

cusparseStatus_t cusparseGetStream(cusparseHandle_t handle, cudaStream_t* stream) {
  return sparseCall([&] { *stream = handleAt(handle).stream; });
}

cusparseStatus_t cusparseSetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t mode) {
  return sparseCall([&] { handleAt(handle).scalarsOnDevice = mode == CUSPARSE_POINTER_MODE_DEVICE; });
}

cusparseStatus_t cusparseGetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t* mode) {
  return sparseCall([&] {
    *mode = handleAt(handle).scalarsOnDevice ? CUSPARSE_POINTER_MODE_DEVICE : CUSPARSE_POINTER_MODE_HOST;
  });
}

cusparseStatus_t cusparseCreateConstCsr(cusparseConstSpMatDescr_t* matrix, int64_t rows, int64_t columns,
                                        int64_t nonZeros, const void* rowPointers, const void* columnIndices,
                                        const void* values, cusparseIndexType_t rowType,
                                        cusparseIndexType_t columnType, cusparseIndexBase_t base,
                                        cudaDataType type) {
  return sparseCall([&] {
    require(rows >= 0 && columns >= 0 && nonZeros >= 0);
    require(rowType == columnType && (rowType == CUSPARSE_INDEX_32I || rowType == CUSPARSE_INDEX_64I),
            cudaErrorNotSupported);
    *matrix = matrices.add(std::make_shared<Csr>(
        Csr{rows, columns, nonZeros, rowPointers, columnIndices, values, rowType, base, type}));
  });
}

cusparseStatus_t cusparseCreateCsr(cusparseSpMatDescr_t* matrix, int64_t rows, int64_t columns,
                                   int64_t nonZeros, void* rowPointers, void* columnIndices, void* values,
                                   cusparseIndexType_t rowType, cusparseIndexType_t columnType,
                                   cusparseIndexBase_t base, cudaDataType type) {
  return cusparseCreateConstCsr(const_cast<cusparseConstSpMatDescr_t*>(matrix), rows, columns, nonZeros,
                                rowPointers, columnIndices, values, rowType, columnType, base, type);
}

cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t matrix) {
  return sparseCall([&] { matrices.remove(matrix); });
}

cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t* vector, int64_t size, void* values,
                                     cudaDataType type) {
  return sparseCall([&] {
    require(size >= 0);
    *vector = vectors.add(std::make_shared<Vector>(Vector{size, values, type}));
  });
}

cusparseStatus_t cusparseCreateConstDnVec(cusparseConstDnVecDescr_t* vector, int64_t size, const void* values,
                                          cudaDataType type) {
  return cusparseCreateDnVec(const_cast<cusparseDnVecDescr_t*>(vector), size, const_cast<void*>(values),
                             type);
}

cusparseStatus_t cusparseDnVecSetValues(cusparseDnVecDescr_t vector, void* values) {
  return sparseCall([&] { vectors.at(vector)->values = values; });
}

cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t vector) {
  return sparseCall([&] { vectors.remove(vector); });
}

cusparseStatus_t cusparseSpMV_bufferSize(cusparseHandle_t handle, cusparseOperation_t op, const void* alpha,
                                         cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,
                                         const void* beta, cusparseDnVecDescr_t y, cudaDataType type,
                                         cusparseSpMVAlg_t /*algorithm*/, size_t* bytes) {
  return sparseCall([&] {
    handleAt(handle).requireCurrent();
    Product{op, alpha, *matrices.at(a), *vectors.at(x), beta, *vectors.at(y)}.requireShapes(type);
    *bytes = workspaceBytes;
  });
}

cusparseStatus_t cusparseSpMV_preprocess(cusparseHandle_t handle, cusparseOperation_t op, const void* alpha,
                                         cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,
                                         const void* beta, cusparseDnVecDescr_t y, cudaDataType type,
                                         cusparseSpMVAlg_t algorithm, void* /*workspace*/) {
  size_t bytes = 0;
  return cusparseSpMV_bufferSize(handle, op, alpha, a, x, beta, y, type, algorithm, &bytes);
}

cusparseStatus_t cusparseSpMV(cusparseHandle_t handle, cusparseOperation_t op, const void* alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x, const void* beta,
                              cusparseDnVecDescr_t y, cudaDataType type, cusparseSpMVAlg_t /*algorithm*/,
                              void* workspace) {
  return sparseCall([&] {
    LibraryCall libraryCall(handleAt(handle));
    const Product product{op, alpha, *matrices.at(a), *vectors.at(x), beta, *vectors.at(y)};
    product.requireShapes(type);
    libraryCall.matrix(static_cast<char*>(workspace), workspaceBytes, 1, 0);
    if (product.a.indexType == CUSPARSE_INDEX_32I) return product.submit<std::int32_t>(libraryCall, type);
    product.submit<std::int64_t>(libraryCall, type);
  });
}

cusparseStatus_t cusparseCreateSpVec(cusparseSpVecDescr_t* vector, int64_t size, int64_t count, void* indices,
                                     void* values, cusparseIndexType_t indexType, cusparseIndexBase_t base,
                                     cudaDataType /*type*/) {
  return sparseCall([&] {
    require(count >= 0 && count <= size);
    *vector = sparseVectors.add(
        std::make_shared<SparseVector>(SparseVector{size, count, indices, values, indexType, base}));
  });
}

cusparseStatus_t cusparseDestroySpVec(cusparseConstSpVecDescr_t vector) {
  return sparseCall([&] { sparseVectors.remove(vector); });
}

cusparseStatus_t cusparseGather(cusparseHandle_t handle, cusparseConstDnVecDescr_t from,
                                cusparseSpVecDescr_t to) {
  return sparseCall([&] {
    LibraryCall libraryCall(handleAt(handle));
    const Vector dense = *vectors.at(from);
    const SparseVector sparse = *sparseVectors.at(to);
    require(dense.size == sparse.size);
    const Int each = dense.type == CUDA_R_32F ? 4 : dense.type == CUDA_C_64F ? 16 : 8;
    const bool wide = sparse.indexType == CUSPARSE_INDEX_64I;
    const void* indices =
        libraryCall.matrix(static_cast<const char*>(sparse.indices), sparse.count * (wide ? 8 : 4), 1, 0);
    const char* in = libraryCall.matrix(static_cast<const char*>(dense.values), dense.size * each, 1, 0);
    char* out = libraryCall.matrix(static_cast<char*>(sparse.values), sparse.count * each, 1, 0);
    libraryCall.submit([=] {
      for (Int i = 0; i < sparse.count; ++i) {
        const Int index =
            (wide ? static_cast<const Int*>(indices)[i] : static_cast<const int*>(indices)[i]) - sparse.base;
        if (index < 0 || index >= dense.size) return report("cusparseGather: an index is out of range");
        std::copy_n(in + index * each, each, out + i * each);
      }
    });
  });
}
