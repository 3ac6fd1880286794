// The runtime's allocation of device, managed and pinned memory.

#include <cuda_runtime_api.h>

#include "race_check.hpp"
#include "report.hpp"
#include "scheduler.hpp"

using namespace gpuctx::sim;

namespace {

void* allocateNow(MemoryKind kind, std::size_t bytes) {
  Context& context = currentContext();
  requireNoCapture();
  return bytes == 0 ? nullptr : allocate(context, kind, bytes)->base;
}

/// CUDA waits for the memory's own GPU, unless it came from a pool; nothing waits for the other GPUs.
void freeNow(void* base, bool onHost) {
  currentContext();
  if (!base) return;
  requireNoCapture();
  const auto allocation = findToFree(base, onHost);
  if (!allocation->pool && !(onHost && allocation->context->gpu().has("hasty-free")))
    synchronize(*allocation->context, pendingIn(*allocation->context));
  checkFree(*allocation);
  release(allocation);
}

size_t pitchFor(size_t width) { return (width + 511) / 512 * 512; }

void requireManaged(const void* pointer, std::size_t bytes) {
  const auto allocation = copyAccess({pointer, bytes}, false).allocation;
  require(allocation && allocation->kind == MemoryKind::managed);
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return runtimeCall([&] { *pointer = allocateNow(MemoryKind::device, bytes); });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return runtimeCall([&] {
    *pitch = pitchFor(width);
    *pointer = allocateNow(MemoryKind::device, *pitch * height);
  });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  return runtimeCall([&] {
    const size_t pitch = pitchFor(extent.width);
    *pointer = {allocateNow(MemoryKind::device, pitch * extent.height * extent.depth), pitch, extent.width,
                extent.height};
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  return runtimeCall([&] { *pointer = allocateNow(MemoryKind::managed, bytes); });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return runtimeCall([&] { *pointer = allocateNow(MemoryKind::pinned, bytes); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return runtimeCall([&] { *pointer = allocateNow(MemoryKind::pinned, bytes); });
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned /*flags*/) {
  return runtimeCall([&] { registerHost(currentContext(), pointer, bytes); });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return runtimeCall([&] {
    require(find(pointer) != nullptr, cudaErrorHostMemoryNotRegistered);
    freeNow(pointer, true);
  });
}

cudaError_t cudaHostGetDevicePointer(void** onDevice, void* onHost, unsigned /*flags*/) {
  return runtimeCall([&] {
    require(find(onHost) && find(onHost)->onHost());
    if (find(onHost)->kind == MemoryKind::registered && currentContext().gpu().has("no-host-address"))
      reportAndExit(
          "the device address of registered memory is not simulated where it differs from the host's");
    *onDevice = onHost;
  });
}

cudaError_t cudaFree(void* pointer) {
  return runtimeCall([&] { freeNow(pointer, false); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return runtimeCall([&] { freeNow(pointer, true); });
}

#if CUDART_VERSION >= 13000
using Location = cudaMemLocation;
#else
using Location = int;
#endif

/// Managed memory has no location here, so the hints have no effect.
cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise /*advice*/,
                          Location /*location*/) {
  return runtimeCall([&] { requireManaged(pointer, bytes); });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, Location /*location*/,
#if CUDART_VERSION >= 13000
                                 unsigned /*flags*/,
#endif
                                 cudaStream_t handle) {
  return streamCall(handle, [&](Stream& /*stream*/) { requireManaged(pointer, bytes); });
}

/// A length of 0 means the whole allocation.
cudaError_t cudaStreamAttachMemAsync(cudaStream_t handle, void* pointer, size_t bytes, unsigned /*flags*/) {
  return streamCall(handle, [&](Stream& /*stream*/) { requireManaged(pointer, bytes == 0 ? 1 : bytes); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return runtimeCall([&] {
    const Context& context = currentContext();
    *free = freeBytes(context.ordinal);
    *total = context.gpu().totalBytes();
  });
}
