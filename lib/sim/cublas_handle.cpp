// cuBLAS's handles and copy helpers.

#include <cuda_runtime_api.h>

#include "cublas.hpp"

using namespace gpuctx::sim;

namespace {

auto& handles = *new Registry<BlasHandle, cublasHandle_t>("cuBLAS handle");

cublasStatus_t statusOf(cudaError_t status) {
  switch (status) {
    case cudaSuccess:
      return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidPitchValue:
      return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorMemoryAllocation:
      return CUBLAS_STATUS_ALLOC_FAILED;
    case cudaErrorInvalidResourceHandle:
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
      return CUBLAS_STATUS_NOT_INITIALIZED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

}  // namespace

cublasStatus_t gpuctx::sim::blasCall(cublasHandle_t handle, const std::function<void(BlasHandle&)>& body,
                                     const char* name) {
  return statusOf(call(
      [&] {
        BlasHandle* held = handles.at(handle).get();
        held->requireAlive("handle");
        gpuAt(held->context->ordinal);
        body(*held);
      },
      name));
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return statusOf(call([&] { *handle = handles.add(std::make_shared<BlasHandle>()); }, "cublasCreate"));
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blasCall(handle, [&](BlasHandle& blas) {
    blas.destroy();
    handles.remove(handle);
  });
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return blasCall(handle, [&](BlasHandle& blas) { blas.stream = stream; }, "cublasSetStream");
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return blasCall(handle, [&](BlasHandle& blas) { *stream = blas.stream; });
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return blasCall(handle,
                  [&](BlasHandle& blas) { blas.scalarsOnDevice = mode == CUBLAS_POINTER_MODE_DEVICE; });
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
  return blasCall(handle, [&](BlasHandle& blas) {
    *mode = blas.scalarsOnDevice ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blasCall(handle, [&](BlasHandle& blas) { blas.mathMode = mode; });
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
  return blasCall(handle, [&](BlasHandle& blas) { *mode = blas.mathMode; });
}

cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode) {
  return blasCall(handle, [&](BlasHandle& blas) { blas.atomicsMode = mode; });
}

cublasStatus_t cublasGetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t* mode) {
  return blasCall(handle, [&](BlasHandle& blas) { *mode = blas.atomicsMode; });
}

cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int count) {
  return blasCall(handle, [&](BlasHandle& blas) { blas.smCountTarget = count; });
}

cublasStatus_t cublasGetSmCountTarget(cublasHandle_t handle, int* count) {
  return blasCall(handle, [&](BlasHandle& blas) { *count = blas.smCountTarget; });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return blasCall(handle, [&](BlasHandle& blas) { deviceAccess(*blas.context, {workspace, bytes}, true); });
}

cublasStatus_t cublasSetMatrix(int rows, int columns, int size, const void* a, int lda, void* b, int ldb) {
  const auto bytes = static_cast<size_t>(size);
  return statusOf(cudaMemcpy2D(b, ldb * bytes, a, lda * bytes, rows * bytes, columns, cudaMemcpyDefault));
}

cublasStatus_t cublasSetMatrixAsync(int rows, int columns, int size, const void* a, int lda, void* b, int ldb,
                                    cudaStream_t stream) {
  const auto bytes = static_cast<size_t>(size);
  return statusOf(
      cudaMemcpy2DAsync(b, ldb * bytes, a, lda * bytes, rows * bytes, columns, cudaMemcpyDefault, stream));
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int size, const void* a, int lda, void* b, int ldb) {
  return cublasSetMatrix(rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t cublasGetMatrixAsync(int rows, int columns, int size, const void* a, int lda, void* b, int ldb,
                                    cudaStream_t stream) {
  return cublasSetMatrixAsync(rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t cublasSetVector(int n, int size, const void* x, int incx, void* y, int incy) {
  return cublasSetMatrix(1, n, size, x, incx, y, incy);
}

cublasStatus_t cublasGetVector(int n, int size, const void* x, int incx, void* y, int incy) {
  return cublasSetMatrix(1, n, size, x, incx, y, incy);
}

cublasStatus_t cublasSetVectorAsync(int n, int size, const void* x, int incx, void* y, int incy,
                                    cudaStream_t stream) {
  return cublasSetMatrixAsync(1, n, size, x, incx, y, incy, stream);
}

cublasStatus_t cublasGetVectorAsync(int n, int size, const void* x, int incx, void* y, int incy,
                                    cudaStream_t stream) {
  return cublasSetMatrixAsync(1, n, size, x, incx, y, incy, stream);
}
