#include "cuda/driver.hpp"

#include "cuda/entry_point.hpp"

namespace gpuctx::detail {

Driver driver{};

void loadDriver() {
  driver.ctxGetCurrent = entryPoint("cuCtxGetCurrent", 4000);
  driver.ctxSetCurrent = entryPoint("cuCtxSetCurrent", 4000);
  driver.ctxGetId = entryPoint("cuCtxGetId", 12000);
  driver.ctxGetFlags = entryPoint("cuCtxGetFlags", 7000);
  driver.ctxSetFlags = entryPoint("cuCtxSetFlags", 12010);
  driver.ctxEnablePeerAccess = entryPoint("cuCtxEnablePeerAccess", 4000);
  driver.ctxDisablePeerAccess = entryPoint("cuCtxDisablePeerAccess", 4000);
  driver.deviceGet = entryPoint("cuDeviceGet", 2000);
  driver.devicePrimaryCtxRetain = entryPoint("cuDevicePrimaryCtxRetain", 7000);
  driver.devicePrimaryCtxGetState = entryPoint("cuDevicePrimaryCtxGetState", 7000);
  driver.deviceGetDevResource = entryPoint("cuDeviceGetDevResource", 12040);
  driver.devSmResourceSplitByCount = entryPoint("cuDevSmResourceSplitByCount", 12040);
  driver.devResourceGenerateDesc = entryPoint("cuDevResourceGenerateDesc", 12040);
  driver.greenCtxCreate = entryPoint("cuGreenCtxCreate", 12040);
  driver.greenCtxStreamCreate = entryPoint("cuGreenCtxStreamCreate", 12050);
  driver.pointerGetAttributes = entryPoint("cuPointerGetAttributes", 7000);
  driver.streamGetCtx = entryPoint("cuStreamGetCtx", 12050);
  driver.threadExchangeStreamCaptureMode = entryPoint("cuThreadExchangeStreamCaptureMode", 10010);
}

}  // namespace gpuctx::detail
