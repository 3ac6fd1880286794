#include "device/physical_gpu.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "core/errors.hpp"
#include "cuda/status.hpp"
#include "cuda/stream_ref.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

constinit std::atomic<PhysicalGpu*> newestStarted = nullptr;

std::string uuidText(const cudaUUID_t& uuid) {
  const std::span bytes(reinterpret_cast<const unsigned char*>(uuid.bytes), sizeof uuid.bytes);
  const auto part = [&](std::size_t first, std::size_t count) {
    return fmt::format("{:02x}", fmt::join(bytes.subspan(first, count), ""));
  };
  return fmt::format("GPU-{}-{}-{}-{}-{}", part(0, 4), part(4, 2), part(6, 2), part(8, 2), part(10, 6));
}

}  // namespace

PhysicalGpu::PhysicalGpu(int cudaOrdinal, bool peersAllowed)
    : ordinal(cudaOrdinal), allowsPeers(peersAllowed) {
  // CUDA 13 has clocks and the compute mode only as attributes.
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), "reading its attributes");
    return value;
  };
  try {
    check(driver.deviceGet(&handle, ordinal), "finding it in the driver");
    check(cudaGetDeviceProperties(&properties, ordinal), "reading its properties");
    uuid = uuidText(properties.uuid);
    ratings = {{properties.major, properties.minor},
               properties.multiProcessorCount,
               attribute(cudaDevAttrClockRate),
               attribute(cudaDevAttrMemoryClockRate),
               properties.memoryBusWidth,
               attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio)};
    const int mode = attribute(cudaDevAttrComputeMode);
    exclusive = mode != cudaComputeModeDefault;
    sharedByMps = exclusive && attribute(cudaDevAttrMpsEnabled) != 0;
    if (mode == cudaComputeModeProhibited) defect = "its compute mode is prohibited";
  } catch (const Error& error) {
    defect = error.what();
  }
}

bool PhysicalGpu::isRunning() const {
  ContextId id = 0;
  if (CUcontext known = context) return retryOnce(driver.ctxGetId, known, &id);
  unsigned flags = 0;
  int active = 0;
  return defect.empty() && retryOnce(driver.devicePrimaryCtxGetState, handle, &flags, &active) && active != 0;
}

PhysicalGpu* PhysicalGpu::lastStarted() { return newestStarted; }

ContextId PhysicalGpu::start(int device) {
  if (!defect.empty()) throwNoDevice(fmt::format("GPU {} cannot be used: {}", device, defect), device);
  const std::lock_guard lock(mutex_);
  if (isLive(id_)) return id_;
  CUcontext primary = nullptr;
  CUresult status = driver.devicePrimaryCtxRetain(&primary, handle);
  if (status == CUDA_SUCCESS) status = driver.ctxGetId(primary, &id_);
  if (status != CUDA_SUCCESS) {
    throw failure(static_cast<cudaError_t>(status), device,
                  fmt::format("GPU {}: starting it{}", device, exclusive ? " in exclusive mode" : ""));
  }
  if (context.exchange(primary)) return id_;
  while (!newestStarted.compare_exchange_weak(startedBefore, this)) {
  }
  return id_;
}

void PhysicalGpu::synchronize() {
  if (!isRunning()) return;
  const int device = devices.front()->id();
  if (!context) start(device);  // only the user has used it so far
  const ContextScope scope(context);
  const cudaError_t status = cudaDeviceSynchronize();
  clearLastError(status);
  if (status != cudaSuccess)
    throw failure(status, device, fmt::format("GPU {}: waiting for its work", device));
}

cudaMemPool_t PhysicalGpu::pool() {
  if (cudaMemPool_t made = pool_) return made;
  const std::lock_guard lock(mutex_);
  if (pool_) return pool_;
  cudaMemPoolProps wanted{};
  wanted.allocType = cudaMemAllocationTypePinned;
  wanted.location.type = cudaMemLocationTypeDevice;
  wanted.location.id = ordinal;
  cudaMemPool_t made = nullptr;
  const OutsideCapture outside;
  check(cudaMemPoolCreate(&made, &wanted), "creating a memory pool");
  return pool_ = made;
}

void* PhysicalGpu::allocate(std::size_t bytes, cudaStream_t stream) {
  const OutsideCapture outside;
  void* memory = nullptr;
  const cudaError_t status = stream && hasPools() ? cudaMallocFromPoolAsync(&memory, bytes, pool(), stream)
                                                  : cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) return clearLastError(status), nullptr;
  check(status, "allocating a buffer");
  return memory;
}

void PhysicalGpu::free(void* memory, cudaStream_t stream) const {
  const OutsideCapture outside;
  // cudaFree would leave it in the pool's count of what is in use.
  check(stream && hasPools() ? cudaFreeAsync(memory, stream) : cudaFree(memory), "freeing a buffer");
}

void PhysicalGpu::trimPool() {
  if (!pool_ || !isRunning()) return;
  const ContextScope scope(context);
  for (Device* device : devices) DeviceState::of(*device).deferredFrees.flush();
  synchronize();
  for (Device* device : devices) {
    if (device->isSlice() && device->isStarted())
      device->synchronize();  // the pool sees no other wait for a slice
  }
  check(cudaMemPoolTrimTo(pool_, 0), "trimming the memory pool");
}

}  // namespace gpuctx::detail
