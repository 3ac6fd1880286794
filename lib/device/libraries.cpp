// All that the layers up to the context ask of cuBLAS and cuSPARSE.

#include <cublas_v2.h>
#include <cusparse.h>
#include <fmt/format.h>

#include "cuda/status.hpp"
#include "cuda/stream_ref.hpp"
#include "device/stream_handles.hpp"

namespace gpuctx::detail {
namespace {

cublasMath_t nativeMode(MathMode mode) {
  return mode == MathMode::tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
}

/// Sets `wanted`, and leaves what was there before in `previous`.
template <class Handle, class Value, class Status, class Stored>
void exchange(Handle handle, Status (*get)(Handle, Value*), Status (*set)(Handle, Value), Stored wanted,
              Stored& previous) {
  Value value{};
  check(get(handle, &value), "reading a setting of a handle");
  previous = value;
  if (previous != wanted) check(set(handle, static_cast<Value>(wanted)), "setting up a handle");
}

void exchange(cublasHandle_t handle, const HandleSettings& wanted, HandleSettings& previous) {
  exchange(handle, cublasGetStream, cublasSetStream, wanted.blasStream, previous.blasStream);
  exchange(handle, cublasGetPointerMode, cublasSetPointerMode, wanted.blasPointerMode,
           previous.blasPointerMode);
  exchange(handle, cublasGetMathMode, cublasSetMathMode, wanted.mathMode, previous.mathMode);
  exchange(handle, cublasGetAtomicsMode, cublasSetAtomicsMode, wanted.atomicsMode, previous.atomicsMode);
  exchange(handle, cublasGetSmCountTarget, cublasSetSmCountTarget, wanted.smCountTarget,
           previous.smCountTarget);
}

void exchange(cusparseHandle_t handle, const HandleSettings& wanted, HandleSettings& previous) {
  exchange(handle, cusparseGetStream, cusparseSetStream, wanted.sparseStream, previous.sparseStream);
  exchange(handle, cusparseGetPointerMode, cusparseSetPointerMode, wanted.sparsePointerMode,
           previous.sparsePointerMode);
}

template <class Handle, class Status>
Handle create(const StreamHandles& channel, Status (*make)(Handle*), Status (*destroy)(Handle),
              const char* doing) {
  const OutsideCapture outside;
  Handle handle = nullptr;
  check(make(&handle), doing);
  std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)> owner(handle, destroy);
  HandleSettings initial{};
  exchange(handle, channel.defaultSettings(), initial);
  return owner.release();
}

}  // namespace

void StreamHandles::makeCublas() {
  if (!cublas) cublas = create(*this, cublasCreate, cublasDestroy, "creating a cuBLAS handle");
}

void StreamHandles::makeCusparse() {
  if (!cusparse) cusparse = create(*this, cusparseCreate, cusparseDestroy, "creating a cuSPARSE handle");
}

HandleSettings StreamHandles::defaultSettings(bool scalarsOnDevice) const {
  return {stream,
          scalarsOnDevice ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST,
          nativeMode(device.mathMode()),
          CUBLAS_ATOMICS_NOT_ALLOWED,
          device.isSlice() ? device.properties().multiProcessorCount : 0,
          stream,
          CUSPARSE_POINTER_MODE_HOST};
}

HandleSettings StreamHandles::exchangeSettings(const HandleSettings& wanted) const {
  HandleSettings previous = defaultSettings();
  if (cublas) exchange(cublas, wanted, previous);
  if (cusparse) exchange(cusparse, wanted, previous);
  return previous;
}

void StreamHandles::setMathMode(MathMode mode) const {
  if (cublas) check(cublasSetMathMode(cublas, nativeMode(mode)), "setting the math mode");
}

void StreamHandles::dropWorkspace() const {
  if (cublas) check(cublasSetStream(cublas, stream), "setting up a handle");
}

void StreamHandles::destroyHandles() const {
  if (cusparse) cusparseDestroy(cusparse);
  if (cublas) cublasDestroy(cublas);
}

std::string describeOther(Error::Library library, std::string_view type, int status) {
  if (library == Error::Library::cublas) {
    const auto code = static_cast<cublasStatus_t>(status);
    return fmt::format("{} ({})", cublasGetStatusName(code), cublasGetStatusString(code));
  }
  if (library == Error::Library::cusparse) {
    const auto code = static_cast<cusparseStatus_t>(status);
    return fmt::format("{} ({})", cusparseGetErrorName(code), cusparseGetErrorString(code));
  }
  return fmt::format("{} {}", type, status);
}

}  // namespace gpuctx::detail
