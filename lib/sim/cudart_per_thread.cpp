// The names that CUDA's headers give to the runtime's calls under the per-thread default stream.

#include <cuda_runtime_api.h>
#include <utility>

#include "stream.hpp"

namespace {

template <class... Arguments>
cudaError_t perThread(cudaError_t (*function)(Arguments...), Arguments... arguments) {
  const bool before = std::exchange(gpuctx::sim::nullIsPerThread, true);
  const cudaError_t status = function(arguments...);
  gpuctx::sim::nullIsPerThread = before;
  return status;
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy_ptds(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return perThread(cudaMemcpy, to, from, bytes, kind);
}
cudaError_t cudaMemcpyAsync_ptsz(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                 cudaStream_t stream) {
  return perThread(cudaMemcpyAsync, to, from, bytes, kind, stream);
}
cudaError_t cudaMemcpy2D_ptds(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                              size_t rows, cudaMemcpyKind kind) {
  return perThread(cudaMemcpy2D, to, toPitch, from, fromPitch, width, rows, kind);
}
cudaError_t cudaMemcpy2DAsync_ptsz(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                                   size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
  return perThread(cudaMemcpy2DAsync, to, toPitch, from, fromPitch, width, rows, kind, stream);
}
cudaError_t cudaMemset_ptds(void* to, int value, size_t bytes) {
  return perThread(cudaMemset, to, value, bytes);
}
cudaError_t cudaMemsetAsync_ptsz(void* to, int value, size_t bytes, cudaStream_t stream) {
  return perThread(cudaMemsetAsync, to, value, bytes, stream);
}
cudaError_t cudaMemset2D_ptds(void* to, size_t pitch, int value, size_t width, size_t rows) {
  return perThread(cudaMemset2D, to, pitch, value, width, rows);
}
cudaError_t cudaMemset2DAsync_ptsz(void* to, size_t pitch, int value, size_t width, size_t rows,
                                   cudaStream_t stream) {
  return perThread(cudaMemset2DAsync, to, pitch, value, width, rows, stream);
}
cudaError_t cudaMemcpy3D_ptds(const cudaMemcpy3DParms* box) { return perThread(cudaMemcpy3D, box); }
cudaError_t cudaMemcpy3DAsync_ptsz(const cudaMemcpy3DParms* box, cudaStream_t stream) {
  return perThread(cudaMemcpy3DAsync, box, stream);
}
cudaError_t cudaMemcpy3DPeer_ptds(const cudaMemcpy3DPeerParms* box) {
  return perThread(cudaMemcpy3DPeer, box);
}
cudaError_t cudaMemcpy3DPeerAsync_ptsz(const cudaMemcpy3DPeerParms* box, cudaStream_t stream) {
  return perThread(cudaMemcpy3DPeerAsync, box, stream);
}
cudaError_t cudaMemset3D_ptds(cudaPitchedPtr to, int value, cudaExtent extent) {
  return perThread(cudaMemset3D, to, value, extent);
}
cudaError_t cudaMemset3DAsync_ptsz(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return perThread(cudaMemset3DAsync, to, value, extent, stream);
}
cudaError_t cudaStreamAttachMemAsync_ptsz(cudaStream_t stream, void* pointer, size_t bytes, unsigned flags) {
  return perThread(cudaStreamAttachMemAsync, stream, pointer, bytes, flags);
}
cudaError_t cudaMallocAsync_ptsz(void** pointer, size_t bytes, cudaStream_t stream) {
  return perThread(cudaMallocAsync, pointer, bytes, stream);
}
cudaError_t cudaMallocFromPoolAsync_ptsz(void** pointer, size_t bytes, cudaMemPool_t pool,
                                         cudaStream_t stream) {
  return perThread(cudaMallocFromPoolAsync, pointer, bytes, pool, stream);
}
cudaError_t cudaFreeAsync_ptsz(void* pointer, cudaStream_t stream) {
  return perThread(cudaFreeAsync, pointer, stream);
}
cudaError_t cudaStreamGetFlags_ptsz(cudaStream_t stream, unsigned* flags) {
  return perThread(cudaStreamGetFlags, stream, flags);
}
cudaError_t cudaStreamGetPriority_ptsz(cudaStream_t stream, int* priority) {
  return perThread(cudaStreamGetPriority, stream, priority);
}
cudaError_t cudaStreamSynchronize_ptsz(cudaStream_t stream) {
  return perThread(cudaStreamSynchronize, stream);
}
cudaError_t cudaStreamQuery_ptsz(cudaStream_t stream) { return perThread(cudaStreamQuery, stream); }
cudaError_t cudaStreamWaitEvent_ptsz(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return perThread(cudaStreamWaitEvent, stream, event, flags);
}
cudaError_t cudaLaunchHostFunc_ptsz(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return perThread(cudaLaunchHostFunc, stream, function, data);
}
cudaError_t cudaStreamAddCallback_ptsz(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                       unsigned flags) {
  return perThread(cudaStreamAddCallback, stream, callback, data, flags);
}
cudaError_t cudaEventRecord_ptsz(cudaEvent_t event, cudaStream_t stream) {
  return perThread(cudaEventRecord, event, stream);
}
cudaError_t cudaEventRecordWithFlags_ptsz(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return perThread(cudaEventRecordWithFlags, event, stream, flags);
}
cudaError_t cudaStreamBeginCapture_ptsz(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return perThread(cudaStreamBeginCapture, stream, mode);
}
cudaError_t cudaStreamIsCapturing_ptsz(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return perThread(cudaStreamIsCapturing, stream, status);
}
cudaError_t cudaStreamEndCapture_ptsz(cudaStream_t stream, cudaGraph_t* graph) {
  return perThread(cudaStreamEndCapture, stream, graph);
}
cudaError_t cudaGraphLaunch_ptsz(cudaGraphExec_t executable, cudaStream_t stream) {
  return perThread(cudaGraphLaunch, executable, stream);
}
cudaError_t cudaGraphUpload_ptsz(cudaGraphExec_t executable, cudaStream_t stream) {
  return perThread(cudaGraphUpload, executable, stream);
}
cudaError_t cudaLaunchKernel_ptsz(const void* function, dim3 grid, dim3 block, void** arguments,
                                  size_t sharedBytes, cudaStream_t stream) {
  return perThread(cudaLaunchKernel, function, grid, block, arguments, sharedBytes, stream);
}
// NOLINTNEXTLINE(bugprone-reserved-identifier)
cudaError_t __cudaLaunchKernel_ptsz(const void* function, dim3 grid, dim3 block, void** arguments,
                                    size_t sharedBytes, cudaStream_t stream) {
  return perThread(cudaLaunchKernel, function, grid, block, arguments, sharedBytes, stream);
}
cudaError_t cudaLaunchCooperativeKernel_ptsz(const void* function, dim3 grid, dim3 block, void** arguments,
                                             size_t sharedBytes, cudaStream_t stream) {
  return perThread(cudaLaunchCooperativeKernel, function, grid, block, arguments, sharedBytes, stream);
}
cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* configuration, const void* function,
                                     void** arguments) {
  return perThread(cudaLaunchKernelExC, configuration, function, arguments);
}
cudaError_t cudaMemcpyToSymbol_ptds(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind) {
  return perThread(cudaMemcpyToSymbol, symbol, from, bytes, offset, kind);
}
cudaError_t cudaMemcpyFromSymbol_ptds(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind) {
  return perThread(cudaMemcpyFromSymbol, to, symbol, bytes, offset, kind);
}
cudaError_t cudaMemcpyToSymbolAsync_ptsz(const void* symbol, const void* from, size_t bytes, size_t offset,
                                         cudaMemcpyKind kind, cudaStream_t stream) {
  return perThread(cudaMemcpyToSymbolAsync, symbol, from, bytes, offset, kind, stream);
}
cudaError_t cudaMemcpyFromSymbolAsync_ptsz(void* to, const void* symbol, size_t bytes, size_t offset,
                                           cudaMemcpyKind kind, cudaStream_t stream) {
  return perThread(cudaMemcpyFromSymbolAsync, to, symbol, bytes, offset, kind, stream);
}
cudaError_t cudaGetDriverEntryPointByVersion_ptsz(const char* name, void** function, unsigned version,
                                                  unsigned long long flags,
                                                  cudaDriverEntryPointQueryResult* result) {
  return perThread(cudaGetDriverEntryPointByVersion, name, function, version, flags, result);
}
#if CUDART_VERSION >= 12080
cudaError_t cudaStreamGetDevice_ptsz(cudaStream_t stream, int* device) {
  return perThread(cudaStreamGetDevice, stream, device);
}
#endif
}
