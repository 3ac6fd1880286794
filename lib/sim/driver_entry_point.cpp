// The table of driver functions that programs look up through the runtime.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <string_view>

#include "context.hpp"
#include "report.hpp"

using namespace gpuctx::sim;

namespace {

CUresult createContext(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  return driverCall(
      [&] { *context = reinterpret_cast<CUcontext>(contextStack().emplace_back(&newContext(device))); },
      "cuCtxCreate");
}

CUresult createContextWith(CUcontext* context, void* /*parameters*/, unsigned flags, CUdevice device) {
  return createContext(context, flags, device);
}

CUresult contextOfStream(CUstream stream, CUcontext* context) {
  return cuStreamGetCtx_v2(stream, context, nullptr);
}

void* entryPoint(std::string_view name, unsigned version) {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
#define ENTRY(function)          \
  {                              \
    #function, address(function) \
  }
  const std::map<std::string_view, void*> entries{
      ENTRY(cuInit),
      ENTRY(cuDeviceGet),
      ENTRY(cuDevicePrimaryCtxRetain),
      ENTRY(cuDevicePrimaryCtxRelease),
      ENTRY(cuDevicePrimaryCtxGetState),
      ENTRY(cuCtxDestroy),
      ENTRY(cuCtxGetCurrent),
      ENTRY(cuCtxSetCurrent),
      ENTRY(cuCtxPushCurrent),
      ENTRY(cuCtxPopCurrent),
      ENTRY(cuCtxGetId),
      ENTRY(cuCtxGetFlags),
      ENTRY(cuCtxSetFlags),
      ENTRY(cuThreadExchangeStreamCaptureMode),
      ENTRY(cuCtxEnablePeerAccess),
      ENTRY(cuCtxDisablePeerAccess),
      ENTRY(cuPointerGetAttributes),
      ENTRY(cuDeviceGetDevResource),
      ENTRY(cuDevSmResourceSplitByCount),
      ENTRY(cuDevResourceGenerateDesc),
      ENTRY(cuGreenCtxCreate),
      ENTRY(cuGreenCtxDestroy),
      ENTRY(cuGreenCtxStreamCreate),
      ENTRY(cuModuleLoadData),
      ENTRY(cuModuleUnload),
      ENTRY(cuModuleGetFunction),
      ENTRY(cuFuncGetAttribute),
      ENTRY(cuModuleGetGlobal),
      ENTRY(cuFuncSetAttribute),
      ENTRY(cuLaunchKernel),
      {"cuCtxGetDevice", version < 13000 ? address(cuCtxGetDevice) : nullptr},
      {"cuCtxCreate", version >= 12050  ? address(createContextWith)
                      : version < 11040 ? address(createContext)
                                        : nullptr},
      {"cuStreamGetCtx", version >= 12050 ? address(cuStreamGetCtx_v2) : address(contextOfStream)},
  };
#undef ENTRY
  const auto found = entries.find(name);
  if (found != entries.end() && found->second) return found->second;
  reportAndExit(fmt::format("{} of CUDA version {} is not simulated", name, version));
}

}  // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* result) {
  return runtimeCall([&] {
    *function = entryPoint(name, version);
    if (result) *result = cudaDriverEntryPointSuccess;
  });
}
