#include "device/status.hpp"

#include <gpuctx/device.hpp>

#include <cuda.h>
#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "device/driver.hpp"
#include "device/process.hpp"

namespace gpuctx::detail {
namespace {

/// The statuses after which, by CUDA's headers, the process must be relaunched.
constexpr std::array fatalStatuses{226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};

bool isFatal(cudaError_t status) { return std::ranges::count(fatalStatuses, static_cast<int>(status)) > 0; }

/// A library tells only that it failed. After a fatal error every call repeats that, and this one is
/// harmless.
cudaError_t fatalStatusOfContext() {
  CUcontext context = nullptr;
  if (!driver.ctxGetCurrent || driver.ctxGetCurrent(&context) != CUDA_SUCCESS || !context) return cudaSuccess;
  cudaEvent_t event = nullptr;
  const cudaError_t status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  forget(status == cudaSuccess ? cudaEventDestroy(event) : status);
  return isFatal(status) ? status : cudaSuccess;
}

}  // namespace

std::string describe(cudaError_t status) {
  return fmt::format("{} ({})", cudaGetErrorName(status), cudaGetErrorString(status));
}

Error failure(cudaError_t status, int gpu, const std::string& what) {
  const bool fatal = isFatal(status);
  return Error(fmt::format("{} failed: {}{}", what, describe(status),
                           fatal ? "; this is fatal, and the process must restart" : ""),
               status, gpu, fatal);
}

void forget(cudaError_t status) {
  if (status != cudaSuccess && cudaPeekAtLastError() == status) cudaGetLastError();
}

void throwStatus(const std::type_info& type, int status, std::string_view doing, std::source_location where) {
  // The thread's device may be out of date, if cudaSetDevice was called since.
  int ordinal = -1;
  const Device* device = thisThread.device;
  if (device && cudaGetDevice(&ordinal) == cudaSuccess && ordinal != device->ordinal()) device = nullptr;
  const int gpu = device ? device->id() : -1;
  std::string what = device ? fmt::format("GPU {}: ", gpu) : "";
  what +=
      doing.empty() ? fmt::format("the call at {}:{}", where.file_name(), where.line()) : std::string(doing);

  if (type == typeid(cudaError_t)) forget(static_cast<cudaError_t>(status));
  // The driver numbers its errors as the runtime does.
  if (type == typeid(cudaError_t) || type == typeid(CUresult))
    throw failure(static_cast<cudaError_t>(status), gpu, what);
  const cudaError_t cause = fatalStatusOfContext();
  const std::string message = fmt::format("{} failed: {}", what, describeOther(type, status));
  if (cause == cudaSuccess) throw Error(message, status, gpu);
  throw Error(failure(cause, gpu, message + ", since earlier work").what(), status, gpu, true);
}

}  // namespace gpuctx::detail
