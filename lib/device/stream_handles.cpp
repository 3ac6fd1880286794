#include "device/stream_handles.hpp"

#include <cublas_v2.h>
#include <cusparse.h>

#include "device/device_state.hpp"
#include "thread/process.hpp"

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
Handle create(const StreamHandles& handles, Status (*construct)(Handle*), Status (*destroy)(Handle),
              const char* doing) {
  const RelaxedCaptureScope relaxed;
  Handle handle = nullptr;
  check(construct(&handle), doing);
  std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)> owner(handle, destroy);
  HandleSettings initial{};
  exchange(handle, handles.defaultSettings(), initial);
  return owner.release();
}

}  // namespace

StreamHandles::StreamHandles(Device& owner, ContextId id, CUgreenCtx green)
    : device(owner), contextId(id), stream{DeviceState::of(owner).gpu.context, nullptr} {
  // A blocking stream is ordered with the default stream at no cost, but a green context allows none.
  if (green) {
    check(driver.greenCtxStreamCreate(&stream.handle, green, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
  } else {
    check(cudaStreamCreate(&stream.handle), "creating a stream");
  }
}

StreamHandles::~StreamHandles() {
  if (!cudaIsAvailable() || !isLive()) return;
  const ContextScope scope(stream.context);
  if (cusparse) cusparseDestroy(cusparse);
  if (cublas) cublasDestroy(cublas);
  clearLastError(cudaStreamDestroy(stream.handle));
}

bool StreamHandles::isLive() const { return DeviceState::of(device).gpu.isLive(contextId); }

void StreamHandles::createCublas() {
  if (!cublas) cublas = create(*this, cublasCreate, cublasDestroy, "creating a cuBLAS handle");
}

void StreamHandles::createCusparse() {
  if (!cusparse) cusparse = create(*this, cusparseCreate, cusparseDestroy, "creating a cuSPARSE handle");
}

HandleSettings StreamHandles::defaultSettings(bool scalarsOnDevice) const {
  return {stream.handle,
          scalarsOnDevice ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST,
          nativeMode(device.mathMode()),
          CUBLAS_ATOMICS_NOT_ALLOWED,
          device.isSlice() ? device.properties().multiProcessorCount : 0,
          stream.handle,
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

void StreamHandles::resetWorkspace() const {
  if (cublas) check(cublasSetStream(cublas, stream.handle), "setting up a handle");
}

}  // namespace gpuctx::detail
