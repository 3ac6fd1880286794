// The C interface to devices and the active set.

#include <memory>
#include <new>

#include "c/status.hpp"
#include "thread/process.hpp"

using namespace gpuctx;
using namespace gpuctx::detail;

namespace {

GpuContext& gpus() { return GpuContext::instance(); }

/// Stores `getter(device)` in `*output`. The pointer is checked first, so an invalid call starts no device.
template <class T>
gpuctxStatus query(int id, T* output, const char* name, const auto& getter) {
  return statusOf([&] {
    T& result = required(output, name);
    result = std::invoke(getter, gpus().device(id));
  });
}

/// What a gpuctxGuard holds.
struct GuardStorage {
  DeviceGuard guard;
  const ThreadState* thread = &thisThread;
};
static_assert(sizeof(GuardStorage) <= sizeof(gpuctxGuard));

}  // namespace

gpuctxStatus gpuctxDeviceCount(int* count) {
  return statusOf([&] { required(count, "count") = gpus().deviceCount(); });
}

// Both views refer to whole strings, so they are null-terminated.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)
gpuctxStatus gpuctxDeviceName(int device, const char** name) {
  return query(device, name, "name", [](Device& gpu) { return gpu.name().data(); });
}
gpuctxStatus gpuctxDeviceUuid(int device, const char** uuid) {
  return query(device, uuid, "uuid", [](Device& gpu) { return gpu.uuid().data(); });
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

gpuctxStatus gpuctxDeviceProperties(int device, const cudaDeviceProp** properties) {
  return query(device, properties, "properties", [](Device& gpu) { return &gpu.properties(); });
}

gpuctxStatus gpuctxDeviceOrdinal(int device, int* ordinal) {
  return query(device, ordinal, "ordinal", &Device::ordinal);
}

gpuctxStatus gpuctxDeviceScore(int device, int score, double* peak) {
  return query(device, peak, "peak", [&](Device& gpu) { return gpu.score(toScore(score)); });
}

gpuctxStatus gpuctxDeviceMemory(int device, size_t* freeBytes, size_t* totalBytes) {
  return statusOf([&] {
    required(freeBytes, "freeBytes");
    required(totalBytes, "totalBytes");
    const MemoryInfo memory = gpus().device(device).memory();
    *freeBytes = memory.freeBytes;
    *totalBytes = memory.totalBytes;
  });
}

gpuctxStatus gpuctxDeviceLimits(int device, gpuctxLimits* limits) {
  return query(device, limits, "limits", [](Device& gpu) {
    const cudaDeviceProp& p = gpu.properties();
    return gpuctxLimits{p.major,
                        p.minor,
                        p.multiProcessorCount,
                        gpu.cores(),
                        p.warpSize,
                        p.maxThreadsPerBlock,
                        p.sharedMemPerBlock,
                        p.totalGlobalMem,
                        gpu.clockRate()};
  });
}

gpuctxStatus gpuctxStream(int device, cudaStream_t* stream) {
  return query(device, stream, "stream", &Device::stream);
}
gpuctxStatus gpuctxCublas(int device, cublasHandle_t* handle) {
  return query(device, handle, "handle", &Device::cublas);
}
gpuctxStatus gpuctxCusparse(int device, cusparseHandle_t* handle) {
  return query(device, handle, "handle", &Device::cusparse);
}
gpuctxStatus gpuctxCudaContext(int device, CUcontext* context) {
  return query(device, context, "context", &Device::cudaContext);
}

gpuctxStatus gpuctxCurrent(int* device) {
  return statusOf([&] { required(device, "device") = gpus().current().id(); });
}

gpuctxStatus gpuctxMakeCurrent(int device) {
  return statusOf([&] { gpus().device(device).makeCurrent(); });
}

gpuctxStatus gpuctxActivate(int device, gpuctxGuard* guard) {
  return statusOf([&] { new (&required(guard, "guard")) GuardStorage{gpus().device(device).activate()}; });
}

gpuctxStatus gpuctxRestore(gpuctxGuard* guard) {
  return statusOf([&] {
    auto* storage = std::launder(reinterpret_cast<GuardStorage*>(&required(guard, "guard")));
    if (storage->thread != &thisThread) throwInvalid("this guard is not active on this thread");
    std::destroy_at(storage);
    *guard = {};
  });
}

gpuctxStatus gpuctxOrderAfter(int device, cudaStream_t other) {
  return statusOf([&] { gpus().device(device).orderAfter(other); });
}
gpuctxStatus gpuctxOrderBefore(int device, cudaStream_t other) {
  return statusOf([&] { gpus().device(device).orderBefore(other); });
}
gpuctxStatus gpuctxDeviceSynchronize(int device) {
  return statusOf([&] { gpus().device(device).synchronize(); });
}
gpuctxStatus gpuctxDeviceRelease(int device) {
  return statusOf([&] { gpus().device(device).release(); });
}

gpuctxStatus gpuctxSetActiveGPUs(const int* ids, int count) {
  return statusOf([&] { gpus().setActiveGPUs(std::span(&required(ids, "ids"), toSize(count, "count"))); });
}
gpuctxStatus gpuctxSetActiveCount(int count) {
  return statusOf([&] { gpus().setActiveGPUs(count); });
}
gpuctxStatus gpuctxSetActiveList(const char* list) {
  return statusOf([&] { gpus().setActiveGPUs(std::string_view(&required(list, "list"))); });
}

gpuctxStatus gpuctxActiveGPUs(int* ids, int maxCount, int* count) {
  return statusOf([&] {
    required(ids, "ids");
    required(count, "count");
    const DeviceList active = gpus().activeDevices();
    requireMaxCount(active.size(), maxCount);
    *count = static_cast<int>(std::ranges::transform(active, ids, &Device::id).out - ids);
  });
}

gpuctxStatus gpuctxWarmUp() {
  return statusOf([] { gpus().warmUp(); });
}
gpuctxStatus gpuctxSynchronize() {
  return statusOf([] { gpus().synchronize(); });
}
gpuctxStatus gpuctxShutdown() {
  return statusOf([] { gpus().shutdown(); });
}
