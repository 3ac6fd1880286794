#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <type_traits>

namespace gpuctx::detail {

/// The driver's functions, fetched through the runtime so that the library loads on a machine with no driver.
/// Unlike the runtime's, they neither create a context implicitly nor touch the user's last error.
struct Driver {
  PFN_cuCtxGetCurrent_v4000 ctxGetCurrent;
  PFN_cuCtxSetCurrent_v4000 ctxSetCurrent;
  PFN_cuCtxGetId_v12000 ctxGetId;
  PFN_cuCtxGetFlags_v7000 ctxGetFlags;
  PFN_cuCtxSetFlags_v12010 ctxSetFlags;
  PFN_cuCtxEnablePeerAccess_v4000 ctxEnablePeerAccess;
  PFN_cuCtxDisablePeerAccess_v4000 ctxDisablePeerAccess;
  PFN_cuDeviceGet_v2000 deviceGet;
  PFN_cuDevicePrimaryCtxRetain_v7000 devicePrimaryCtxRetain;
  PFN_cuDevicePrimaryCtxGetState_v7000 devicePrimaryCtxGetState;
  PFN_cuDeviceGetDevResource_v12040 deviceGetDevResource;
  PFN_cuDevSmResourceSplitByCount_v12040 devSmResourceSplitByCount;
  PFN_cuDevResourceGenerateDesc_v12040 devResourceGenerateDesc;
  PFN_cuGreenCtxCreate_v12040 greenCtxCreate;
  PFN_cuGreenCtxStreamCreate_v12050 greenCtxStreamCreate;
  PFN_cuPointerGetAttributes_v7000 pointerGetAttributes;
  PFN_cuStreamGetCtx_v12050 streamGetCtx;
  PFN_cuThreadExchangeStreamCaptureMode_v10010 threadExchangeStreamCaptureMode;
};

/// From cuCtxGetId. A reset of a GPU keeps the pointer to its primary context, but changes this id.
using ContextId = unsigned long long;

/// Filled before the first Device exists.
extern Driver driver;
void loadDriver();

/// For a call whose failure cannot be thrown, and would leave the thread on the wrong device or be mistaken
/// for a reset. Returns true if one of two attempts succeeds.
template <class... Arguments>
bool retryOnce(CUresult (*call)(Arguments...), std::type_identity_t<Arguments>... arguments) {
  if (call(arguments...) == CUDA_SUCCESS) [[likely]]
    return true;
  return call(arguments...) == CUDA_SUCCESS;
}

}  // namespace gpuctx::detail
