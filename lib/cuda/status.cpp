#include "cuda/status.hpp"

#include <gpuctx/device.hpp>

#include <cublas_v2.h>
#include <cuda.h>
#include <cusparse.h>
#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "cuda/driver.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

/// The statuses after which, by CUDA's headers, the process must be relaunched.
constexpr std::array fatalStatuses{226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};

bool isFatal(cudaError_t status) { return std::ranges::contains(fatalStatuses, static_cast<int>(status)); }

using Kind = Error::Kind;
using Library = Error::Library;

Kind kindOf(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return Kind::outOfMemory;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidDevice:
    case cudaErrorInvalidResourceHandle:
      return Kind::badArgument;
    case cudaErrorNoDevice:
    case cudaErrorInsufficientDriver:
    case cudaErrorDevicesUnavailable:
      return Kind::noDevice;
    default:
      return isFatal(status) ? Kind::fatal : Kind::other;
  }
}

/// A library's type of status, and its values for out of memory and for a bad argument. They are given as
/// numbers, since gpuctx is built without most of these libraries.
struct StatusType {
  std::string_view namePrefix;
  Library library;
  int outOfMemory = 0;
  int badArgument = 0;
};

constexpr auto statusTypes = std::to_array<StatusType>({
    {"cudaError", Library::cuda},  // the driver's is cudaError_enum
    {"cublasStatus", Library::cublas, 3, 7},
    {"cusparseStatus", Library::cusparse, 2, 3},
    {"cufftResult", Library::cufft, 2, 4},
    {"cusolverStatus", Library::cusolver, 2, 3},
    {"curandStatus", Library::curand, 102, 104},
    {"nvrtcResult", Library::nvrtc, 1, 3},
    {"", Library::other},
});

/// A library's status does not tell whether the context has had a fatal error. After one, every CUDA call
/// returns it, and creating an event is harmless.
cudaError_t fatalStatusOfContext() {
  CUcontext context = nullptr;
  if (!driver.ctxGetCurrent || driver.ctxGetCurrent(&context) != CUDA_SUCCESS || !context) return cudaSuccess;
  cudaEvent_t event = nullptr;
  const cudaError_t status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  clearLastError(status == cudaSuccess ? cudaEventDestroy(event) : status);
  return isFatal(status) ? status : cudaSuccess;
}

std::string describeOther(Library library, std::string_view type, int status) {
  if (library == Library::cublas) {
    const auto code = static_cast<cublasStatus_t>(status);
    return fmt::format("{} ({})", cublasGetStatusName(code), cublasGetStatusString(code));
  }
  if (library == Library::cusparse) {
    const auto code = static_cast<cusparseStatus_t>(status);
    return fmt::format("{} ({})", cusparseGetErrorName(code), cusparseGetErrorString(code));
  }
  return fmt::format("{} {}", type, status);
}

}  // namespace

std::string describe(cudaError_t status) {
  return fmt::format("{} ({})", cudaGetErrorName(status), cudaGetErrorString(status));
}

Error cudaFailure(cudaError_t status, int gpu, const std::string& what) {
  return {kindOf(status),
          fmt::format("{} failed: {}{}", what, describe(status),
                      isFatal(status) ? "; this is fatal, and the process must restart" : ""),
          Library::cuda, status, gpu};
}

void clearLastError(cudaError_t status) {
  if (status != cudaSuccess && cudaPeekAtLastError() == status) cudaGetLastError();
}

void throwStatus(const char* signature, int status, std::string_view doing, std::source_location where) {
  // The thread's device may be out of date, if cudaSetDevice was called since.
  int ordinal = -1;
  const Device* device = thisThread.device;
  if (device && cudaGetDevice(&ordinal) == cudaSuccess && ordinal != device->ordinal()) device = nullptr;
  const int gpu = device ? device->id() : -1;
  std::string what = device ? fmt::format("GPU {}: ", gpu) : "";
  what +=
      doing.empty() ? fmt::format("the call at {}:{}", where.file_name(), where.line()) : std::string(doing);

  std::string_view name = signature;
  name.remove_prefix(name.find("= ") + 2);
  name.remove_suffix(1);
  const StatusType& type = *std::ranges::find_if(
      statusTypes, [&](const StatusType& each) { return name.starts_with(each.namePrefix); });
  if (type.library == Library::cuda) {
    if (name == type.namePrefix)
      clearLastError(static_cast<cudaError_t>(status));  // the driver has no last error
    throw cudaFailure(static_cast<cudaError_t>(status), gpu, what);
  }
  const std::string message = fmt::format("{} failed: {}", what, describeOther(type.library, name, status));
  if (const cudaError_t cause = fatalStatusOfContext(); cause != cudaSuccess)
    throw Error(Kind::fatal, cudaFailure(cause, gpu, message + ", since earlier work").what(), type.library,
                status, gpu);
  const Kind kind = status == type.outOfMemory   ? Kind::outOfMemory
                    : status == type.badArgument ? Kind::badArgument
                                                 : Kind::other;
  throw Error(kind, message, type.library, status, gpu);
}

}  // namespace gpuctx::detail
