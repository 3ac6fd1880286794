#include "device/channel.hpp"

#include <cublas_v2.h>
#include <cusparse.h>

#include "device/device_state.hpp"
#include "device/process.hpp"
#include "device/status.hpp"

namespace gpuctx::detail {
namespace {

cublasMath_t nativeMode(MathMode mode) {
  return mode == MathMode::tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
}

template <class Handle, class Value, class Status>
void restore(Handle handle, Status (*get)(Handle, Value*), Status (*set)(Handle, Value),
             std::type_identity_t<Value> wanted) {
  Value value{};
  check(get(handle, &value), "reading a setting of a handle");
  if (value != wanted) check(set(handle, wanted), "setting up a handle");
}

void restoreDefaultsOf(cublasHandle_t handle, cudaStream_t stream, const Device& device) {
  restore(handle, cublasGetStream, cublasSetStream, stream);
  restore(handle, cublasGetPointerMode, cublasSetPointerMode, CUBLAS_POINTER_MODE_HOST);
  restore(handle, cublasGetMathMode, cublasSetMathMode, nativeMode(device.mathMode()));
  restore(handle, cublasGetAtomicsMode, cublasSetAtomicsMode, CUBLAS_ATOMICS_NOT_ALLOWED);
  restore(handle, cublasGetSmCountTarget, cublasSetSmCountTarget,
          device.isSlice() ? device.properties().multiProcessorCount : 0);
}

void restoreDefaultsOf(cusparseHandle_t handle, cudaStream_t stream, const Device& /*device*/) {
  restore(handle, cusparseGetStream, cusparseSetStream, stream);
  restore(handle, cusparseGetPointerMode, cusparseSetPointerMode, CUSPARSE_POINTER_MODE_HOST);
}

template <class Handle, class Status>
Handle create(const Channel& channel, Status (*make)(Handle*), Status (*destroy)(Handle), const char* doing) {
  Handle handle = nullptr;
  check(make(&handle), doing);
  std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)> owner(handle, destroy);
  restoreDefaultsOf(handle, channel.stream, channel.device);
  return owner.release();
}

}  // namespace

Channel::Channel(Device& owner, ContextId life, CUgreenCtx green) : device(owner), contextId(life) {
  // A blocking stream is ordered with the default stream at no cost. A green context allows only the other
  // kind.
  if (green) {
    check(driver.greenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
  } else {
    check(cudaStreamCreate(&stream), "creating a stream");
  }
}

Channel::~Channel() {
  const Gpu& gpu = DeviceState::of(device).gpu;
  if (!cudaIsAvailable() || !gpu.isLive(contextId)) return;
  const ContextScope scope(gpu.context);
  if (cusparse) cusparseDestroy(cusparse);
  if (cublas) cublasDestroy(cublas);
  forget(cudaStreamDestroy(stream));
}

void Channel::makeCublas() {
  if (!cublas) cublas = create(*this, cublasCreate, cublasDestroy, "creating a cuBLAS handle");
}

void Channel::makeCusparse() {
  if (!cusparse) cusparse = create(*this, cusparseCreate, cusparseDestroy, "creating a cuSPARSE handle");
}

void Channel::restoreDefaults() {
  if (cublas) restoreDefaultsOf(cublas, stream, device);
  if (cusparse) restoreDefaultsOf(cusparse, stream, device);
}

void Channel::setMathMode(MathMode mode) const {
  if (cublas) check(cublasSetMathMode(cublas, nativeMode(mode)), "setting the math mode");
}

}  // namespace gpuctx::detail
