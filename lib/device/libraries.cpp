// All that the layers up to the context ask of cuBLAS and cuSPARSE. See Note [A command that starts quickly].

#include <cublas_v2.h>
#include <cusparse.h>
#include <fmt/format.h>

#include "core/text.hpp"
#include "device/channel.hpp"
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

void Channel::dropWorkspace() const {
  if (cublas) check(cublasSetStream(cublas, stream), "setting up a handle");
}

void Channel::destroyHandles() const {
  if (cusparse) cusparseDestroy(cusparse);
  if (cublas) cublasDestroy(cublas);
}

std::string describeOther(const std::type_info& type, int status) {
  if (type == typeid(cublasStatus_t)) {
    const auto code = static_cast<cublasStatus_t>(status);
    return fmt::format("{} ({})", cublasGetStatusName(code), cublasGetStatusString(code));
  }
  if (type == typeid(cusparseStatus_t)) {
    const auto code = static_cast<cusparseStatus_t>(status);
    return fmt::format("{} ({})", cusparseGetErrorName(code), cusparseGetErrorString(code));
  }
  return fmt::format("{} {}", demangled(type.name()), status);
}

}  // namespace gpuctx::detail
