// The C interface to devices and the active set.

#include <memory>
#include <new>

#include "c/border.hpp"
#include "device/process.hpp"

using namespace gpuctx;
using namespace gpuctx::detail;

namespace {

GpuContext& theContext() { return GpuContext::instance(); }

/// The pointer is checked first, so that a refused call starts nothing.
template <class T>
gpuctxStatus ask(int device, T* answer, const char* name, const auto& question) {
  return statusOf([&] {
    T& result = required(answer, name);
    result = std::invoke(question, theContext().device(device));
  });
}

struct Activation {
  DeviceGuard guard;
  const ThreadState* thread = &thisThread;
};
static_assert(sizeof(Activation) <= sizeof(gpuctxGuard));

}  // namespace

gpuctxStatus gpuctxDeviceCount(int* count) {
  return statusOf([&] { required(count, "count") = theContext().deviceCount(); });
}

// Both are views of whole strings, and so end in 0.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)
gpuctxStatus gpuctxDeviceName(int device, const char** name) {
  return ask(device, name, "name", [](Device& found) { return found.name().data(); });
}
gpuctxStatus gpuctxDeviceUuid(int device, const char** uuid) {
  return ask(device, uuid, "uuid", [](Device& found) { return found.uuid().data(); });
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

gpuctxStatus gpuctxDeviceProperties(int device, const cudaDeviceProp** properties) {
  return ask(device, properties, "properties", [](Device& found) { return &found.properties(); });
}

gpuctxStatus gpuctxDeviceOrdinal(int device, int* ordinal) {
  return ask(device, ordinal, "ordinal", &Device::ordinal);
}

gpuctxStatus gpuctxDeviceScore(int device, int score, double* peak) {
  return ask(device, peak, "peak", [&](Device& found) { return found.score(scoreFrom(score)); });
}

gpuctxStatus gpuctxDeviceMemory(int device, size_t* freeBytes, size_t* totalBytes) {
  return statusOf([&] {
    required(freeBytes, "freeBytes");
    required(totalBytes, "totalBytes");
    const MemoryInfo memory = theContext().device(device).memory();
    *freeBytes = memory.freeBytes;
    *totalBytes = memory.totalBytes;
  });
}

gpuctxStatus gpuctxDeviceLimits(int device, gpuctxLimits* limits) {
  return ask(device, limits, "limits", [](Device& found) {
    const cudaDeviceProp& p = found.properties();
    return gpuctxLimits{p.major,
                        p.minor,
                        p.multiProcessorCount,
                        found.cores(),
                        p.warpSize,
                        p.maxThreadsPerBlock,
                        p.sharedMemPerBlock,
                        p.totalGlobalMem,
                        found.clockRate()};
  });
}

gpuctxStatus gpuctxStream(int device, cudaStream_t* stream) {
  return ask(device, stream, "stream", &Device::stream);
}
gpuctxStatus gpuctxCublas(int device, cublasHandle_t* handle) {
  return ask(device, handle, "handle", &Device::cublas);
}
gpuctxStatus gpuctxCusparse(int device, cusparseHandle_t* handle) {
  return ask(device, handle, "handle", &Device::cusparse);
}
gpuctxStatus gpuctxCudaContext(int device, CUcontext* context) {
  return ask(device, context, "context", &Device::cudaContext);
}

gpuctxStatus gpuctxCurrent(int* device) {
  return statusOf([&] { required(device, "device") = theContext().current().id(); });
}

gpuctxStatus gpuctxMakeCurrent(int device) {
  return statusOf([&] { theContext().device(device).makeCurrent(); });
}

gpuctxStatus gpuctxActivate(int device, gpuctxGuard* guard) {
  return statusOf(
      [&] { new (&required(guard, "guard")) Activation{theContext().device(device).activate()}; });
}

gpuctxStatus gpuctxRestore(gpuctxGuard* guard) {
  return statusOf([&] {
    auto* activation = std::launder(reinterpret_cast<Activation*>(&required(guard, "guard")));
    if (activation->thread != &thisThread) throwInvalid("this guard is not active on this thread");
    std::destroy_at(activation);
    *guard = {};
  });
}

gpuctxStatus gpuctxOrderAfter(int device, cudaStream_t other) {
  return statusOf([&] { theContext().device(device).orderAfter(other); });
}
gpuctxStatus gpuctxOrderBefore(int device, cudaStream_t other) {
  return statusOf([&] { theContext().device(device).orderBefore(other); });
}
gpuctxStatus gpuctxDeviceSynchronize(int device) {
  return statusOf([&] { theContext().device(device).synchronize(); });
}
gpuctxStatus gpuctxDeviceRelease(int device) {
  return statusOf([&] { theContext().device(device).release(); });
}

gpuctxStatus gpuctxSetActiveGPUs(const int* ids, int count) {
  return statusOf(
      [&] { theContext().setActiveGPUs(std::span(&required(ids, "ids"), lengthOf(count, "count"))); });
}
gpuctxStatus gpuctxSetActiveCount(int count) {
  return statusOf([&] { theContext().setActiveGPUs(count); });
}
gpuctxStatus gpuctxSetActiveList(const char* list) {
  return statusOf([&] { theContext().setActiveGPUs(std::string_view(&required(list, "list"))); });
}

gpuctxStatus gpuctxActiveGPUs(int* ids, int room, int* count) {
  return statusOf([&] {
    required(ids, "ids");
    required(count, "count");
    const DeviceList active = theContext().activeDevices();
    requireRoom(active.size(), room);
    *count = static_cast<int>(std::ranges::transform(active, ids, &Device::id).out - ids);
  });
}

gpuctxStatus gpuctxWarmUp() {
  return statusOf([] { theContext().warmUp(); });
}
gpuctxStatus gpuctxSynchronize() {
  return statusOf([] { theContext().synchronize(); });
}
gpuctxStatus gpuctxShutdown() {
  return statusOf([] { theContext().shutdown(); });
}
