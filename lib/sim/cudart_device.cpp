// The runtime's devices, errors and peer access.

#include <cuda_runtime_api.h>
#include <algorithm>
#include <cstdio>
#include <utility>

#include "report.hpp"
#include "scheduler.hpp"

using namespace gpuctx::sim;

namespace {

cudaDeviceProp propertiesOf(const Gpu& gpu) {
  const Model& model = *gpu.model;
  cudaDeviceProp p{};
  model.name.copy(p.name, sizeof p.name - 1);
  std::string digits = gpu.uuid().substr(3);
  std::erase(digits, '-');
  for (std::size_t i = 0; i < sizeof p.uuid.bytes; ++i) {
    p.uuid.bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  }
  p.major = model.major;
  p.minor = model.minor;
  p.multiProcessorCount = model.sms;
  p.totalGlobalMem = gpu.totalBytes();
  p.totalConstMem = 64 << 10;
  p.sharedMemPerBlock = 48 << 10;
  p.sharedMemPerMultiprocessor = model.sharedBytesPerSM();
  p.reservedSharedMemPerBlock = model.reservedSharedBytes();
  p.sharedMemPerBlockOptin = model.maxSharedBytesPerBlock();
  p.cooperativeLaunch = p.concurrentManagedAccess = 1;
  p.regsPerBlock = p.regsPerMultiprocessor = 64 << 10;
  p.warpSize = 32;
  p.memPitch = p.maxGridSize[0] = 0x7fffffff;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxThreadsPerMultiProcessor = model.threadsPerSM;
  p.maxBlocksPerMultiProcessor = model.blocksPerSM();
  p.textureAlignment = 512;
  p.texturePitchAlignment = 32;
  p.memoryBusWidth = model.busBits;
  p.l2CacheSize = 40 << 20;
  p.asyncEngineCount = 3;
  p.pciBusID = 0x10 + gpu.slot;
  p.unifiedAddressing = p.managedMemory = p.canMapHostMemory = p.concurrentKernels = 1;
  p.memoryPoolsSupported = gpu.has("no-pools") ? 0 : 1;
  p.canUseHostPointerForRegisteredMem = gpu.has("no-host-address") ? 0 : 1;
  p.pageableMemoryAccessUsesHostPageTables = gpu.has("lazy-pageable") ? 1 : 0;
  return p;
}

int attributeOf(const Gpu& gpu, cudaDeviceAttr attribute) {
  const cudaDeviceProp p = propertiesOf(gpu);
  const int kilo = gpu.has("zero-clock") ? 0 : 1000;
  const bool exclusive = gpu.has("busy") || gpu.has("exclusive");
  const std::map<cudaDeviceAttr, std::size_t> values{
      {cudaDevAttrClockRate, gpu.model->clockMHz * kilo},
      {cudaDevAttrMemoryClockRate, gpu.model->memoryClockMHz * kilo},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, gpu.model->fp64Ratio},
      {cudaDevAttrComputeMode, gpu.has("prohibited") ? cudaComputeModeProhibited
                               : exclusive           ? cudaComputeModeExclusiveProcess
                                                     : cudaComputeModeDefault},
      {cudaDevAttrMpsEnabled, gpu.has("mps")},
      {cudaDevAttrComputeCapabilityMajor, p.major},
      {cudaDevAttrComputeCapabilityMinor, p.minor},
      {cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
      {cudaDevAttrWarpSize, p.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, p.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxBlockDimX, p.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, p.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, p.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, p.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, p.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, p.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, p.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, p.sharedMemPerBlockOptin},
      {cudaDevAttrReservedSharedMemoryPerBlock, p.reservedSharedMemPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, p.regsPerMultiprocessor},
      {cudaDevAttrCooperativeLaunch, p.cooperativeLaunch},
      {cudaDevAttrConcurrentKernels, p.concurrentKernels},
      {cudaDevAttrConcurrentManagedAccess, p.concurrentManagedAccess},
      {cudaDevAttrMaxRegistersPerBlock, p.regsPerBlock},
      {cudaDevAttrTotalConstantMemory, p.totalConstMem},
      {cudaDevAttrMaxPitch, p.memPitch},
      {cudaDevAttrTextureAlignment, p.textureAlignment},
      {cudaDevAttrGlobalMemoryBusWidth, p.memoryBusWidth},
      {cudaDevAttrL2CacheSize, p.l2CacheSize},
      {cudaDevAttrAsyncEngineCount, p.asyncEngineCount},
      {cudaDevAttrPciBusId, p.pciBusID},
      {cudaDevAttrPciDeviceId, p.pciDeviceID},
      {cudaDevAttrPciDomainId, p.pciDomainID},
      {cudaDevAttrIntegrated, p.integrated},
      {cudaDevAttrUnifiedAddressing, p.unifiedAddressing},
      {cudaDevAttrManagedMemory, p.managedMemory},
      {cudaDevAttrCanMapHostMemory, p.canMapHostMemory},
      {cudaDevAttrMemoryPoolsSupported, p.memoryPoolsSupported},
  };
  const auto found = values.find(attribute);
  if (found == values.end())
    reportAndExit(fmt::format("device attribute {} is not simulated", static_cast<int>(attribute)));
  return static_cast<int>(found->second);
}

int currentOrdinal() { return contextStack().empty() ? 0 : contextStack().back()->ordinal; }

}  // namespace

cudaError_t cudaPeekAtLastError() { return lastError; }

cudaError_t cudaGetLastError() {
  // Without a driver CUDA's last error cannot be cleared.
  return driverIsMissing() ? cudaErrorInsufficientDriver : std::exchange(lastError, cudaSuccess);
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = driverIsMissing() ? 0 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return runtimeCall([&] { *count = static_cast<int>(gpus().size()); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtimeCall([&] { *properties = propertiesOf(gpuAt(device)); }, "cudaGetDeviceProperties");
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtimeCall([&] { *value = attributeOf(gpuAt(device), attribute); });
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  return runtimeCall(
      [&] { std::snprintf(id, length, "0000:%02X:00.0", propertiesOf(gpuAt(device)).pciBusID); });
}

cudaError_t cudaGetDevice(int* device) {
  return runtimeCall([&] { *device = currentOrdinal(); });
}

cudaError_t cudaSetDevice(int device) {
  return runtimeCall([&] { setCurrent(&runtimeContext(device)); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return runtimeCall([&] { *flags = currentContext().flags; });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return runtimeCall([&] { currentContext().flags = flags | cudaDeviceMapHost; });
}

/// A limit is only recorded: a kernel's stack, heap and printf buffer ignore it.
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return runtimeCall([&] { currentContext().limits[limit] = value; });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return runtimeCall([&] {
    auto limits = currentContext().limits;
    limits.insert({{cudaLimitStackSize, 1 << 10},
                   {cudaLimitPrintfFifoSize, 1 << 20},
                   {cudaLimitMallocHeapSize, 8 << 20},
                   {cudaLimitDevRuntimePendingLaunchCount, 2048},
                   {cudaLimitMaxL2FetchGranularity, 64},
                   {cudaLimitPersistingL2CacheSize, 0}});
    require(limits.contains(limit), cudaErrorUnsupportedLimit);
    *value = limits.at(limit);
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*preference*/) {
  return runtimeCall([] { currentContext(); });
}

cudaError_t cudaDeviceSynchronize() {
  return runtimeCall([&] {
    const Context& context = currentContext();
    for (const auto& stream : allStreams()) {
      if (stream->context == &context) requireNotCapturing(*stream);
    }
    synchronize(context, pendingIn(context));
  });
}

cudaError_t cudaDeviceReset() {
  return runtimeCall([&] { primaryContext(currentOrdinal()).destroy(); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return runtimeCall([&] { *can = canAccessPeer(device, peer); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return runtimeCall([&] {
    require(flags == 0);
    currentContext().enablePeer(runtimeContext(peer));
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return runtimeCall([&] { currentContext().disablePeer(primaryContext(peer)); });
}
