#include "device/driver.hpp"

#include <gpuctx/check.hpp>

#include <cuda_runtime_api.h>

#include "core/reject.hpp"

namespace gpuctx::detail {
namespace {

/// `version` is the one in the function's type: asking for a later one could give another signature.
template <class Function>
void load(Function& function, const char* name, unsigned version) {
  void* address = nullptr;
  cudaDriverEntryPointQueryResult result{};
  check(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, &result),
        fmt::format("looking up {} in the driver", name));
  if (!address) reject("the driver lacks {}; gpuctx needs a driver for CUDA 12.6 or later", name);
  function = reinterpret_cast<Function>(address);
}

}  // namespace

Driver driver{};

void loadDriver() {
  load(driver.ctxGetCurrent, "cuCtxGetCurrent", 4000);
  load(driver.ctxSetCurrent, "cuCtxSetCurrent", 4000);
  load(driver.ctxGetId, "cuCtxGetId", 12000);
  load(driver.ctxEnablePeerAccess, "cuCtxEnablePeerAccess", 4000);
  load(driver.ctxDisablePeerAccess, "cuCtxDisablePeerAccess", 4000);
  load(driver.deviceGet, "cuDeviceGet", 2000);
  load(driver.devicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", 7000);
  load(driver.devicePrimaryCtxGetState, "cuDevicePrimaryCtxGetState", 7000);
  load(driver.deviceGetDevResource, "cuDeviceGetDevResource", 12040);
  load(driver.devSmResourceSplitByCount, "cuDevSmResourceSplitByCount", 12040);
  load(driver.devResourceGenerateDesc, "cuDevResourceGenerateDesc", 12040);
  load(driver.greenCtxCreate, "cuGreenCtxCreate", 12040);
  load(driver.greenCtxDestroy, "cuGreenCtxDestroy", 12040);
  load(driver.greenCtxStreamCreate, "cuGreenCtxStreamCreate", 12050);
  load(driver.pointerGetAttributes, "cuPointerGetAttributes", 7000);
  load(driver.streamGetCtx, "cuStreamGetCtx", 12050);
}

}  // namespace gpuctx::detail
