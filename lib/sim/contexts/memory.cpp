// Which GPU owns an allocation, how much memory each GPU has, and the runtime's calls on memory that name a
// GPU.

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>

#include "gpus.hpp"

using namespace gpuctx::contexts;

namespace {

struct Pool {
  int owner;
  std::set<int> readers = {};
};

struct Allocation {
  int owner;
  std::size_t bytes;
};

struct Memory {
  std::recursive_mutex mutex;
  std::map<cudaMemPool_t, Pool> pools;
  std::array<cudaMemPool_t, mostGpus> defaultPools{};
  std::array<cudaMemPool_t, mostGpus> currentPools{};
  std::map<void*, Allocation> allocations;  ///< of cudaMalloc
};

Memory& memory() {
  static auto& instance = *new Memory;
  return instance;
}

cudaMemLocation realLocation(cudaMemLocation location) {
  if (location.type == cudaMemLocationTypeDevice) location.id = realOrdinal(location.id);
  return location;
}

/// Calls `cudaDeviceSynchronize` for a GPU that need not be current.
cudaError_t synchronize(int ordinal) {
  const int current = currentOrdinal();
  cudaError_t status = cudaSetDevice(ordinal);
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  cudaSetDevice(current);
  return status;
}

}  // namespace

int gpuctx::contexts::ownerOf(const void* pointer) {
  CUcontext context = nullptr;
  CUmemoryPool pool = nullptr;
  std::array asked{CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
  std::array answers{static_cast<void*>(&context), static_cast<void*>(&pool)};
  DRIVER(cuPointerGetAttributes, 7000)(asked.size(), asked.data(), answers.data(),
                                       reinterpret_cast<CUdeviceptr>(pointer));
  const std::lock_guard lock(memory().mutex);
  const auto found = memory().pools.find(pool);
  return found == memory().pools.end() ? ordinalOf(context) : found->second.owner;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const cudaError_t status = REAL(cudaPointerGetAttributes)(attributes, pointer);
  if (status == cudaSuccess && attributes->device == 0) attributes->device = ownerOf(pointer);
  return status;
}

/// Each GPU has an equal part of the memory, less what it has allocated. Nothing stops it from taking more.
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  if (const cudaError_t status = REAL(cudaMemGetInfo)(free, total)) return status;
  std::size_t own = 0;
  std::size_t all = 0;
  const auto count = [&, current = currentOrdinal()](int owner, std::size_t bytes) {
    all += bytes;
    if (owner == current) own += bytes;
  };
  const std::lock_guard lock(memory().mutex);
  for (const auto& [pointer, allocation] : memory().allocations) count(allocation.owner, allocation.bytes);
  for (const auto& [handle, pool] : memory().pools) {
    std::uint64_t bytes = 0;
    cudaMemPoolGetAttribute(handle, cudaMemPoolAttrReservedMemCurrent, &bytes);
    count(pool.owner, bytes);
  }
  const std::size_t part = std::min(*free + all, *total) / gpuCount();
  *free = std::min(*free, part - std::min(part, own));
  *total /= gpuCount();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  if (const cudaError_t status = REAL(cudaMalloc)(pointer, bytes)) return status;
  const std::lock_guard lock(memory().mutex);
  memory().allocations[*pointer] = {currentOrdinal(), bytes};
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  {
    const std::lock_guard lock(memory().mutex);
    memory().allocations.erase(pointer);
  }
  return REAL(cudaFree)(pointer);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  cudaMemPoolProps real = *properties;
  real.location = realLocation(real.location);
  const cudaError_t status = REAL(cudaMemPoolCreate)(pool, &real);
  const std::lock_guard lock(memory().mutex);
  if (status == cudaSuccess && real.location.type == cudaMemLocationTypeDevice)
    memory().pools[*pool] = {properties->location.id};
  return status;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  const std::lock_guard lock(memory().mutex);
  memory().pools.erase(pool);
  std::ranges::replace(memory().currentPools, pool, nullptr);
  return REAL(cudaMemPoolDestroy)(pool);
}

/// Each GPU's is a pool of its own, so that its memory identifies its GPU.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  if (const cudaError_t status = REAL(cudaDeviceGetDefaultMemPool)(pool, realOrdinal(device))) return status;
  const std::lock_guard lock(memory().mutex);
  cudaMemPool_t& own = memory().defaultPools[device];
  if (!own && device == 0) memory().pools[own = *pool] = {0};
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  const cudaError_t status = own ? cudaSuccess : cudaMemPoolCreate(&own, &properties);
  *pool = own;
  return status;
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  const std::lock_guard lock(memory().mutex);
  if (!exists(device) || !memory().currentPools[device]) return cudaDeviceGetDefaultMemPool(pool, device);
  *pool = memory().currentPools[device];
  return cudaSuccess;
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  if (!exists(device)) return cudaErrorInvalidDevice;
  const std::lock_guard lock(memory().mutex);
  memory().currentPools[device] = pool;
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  if (const auto getContext = DRIVER(cuStreamGetCtx, 12050)) getContext(stream, &context, &green);
  cudaMemPool_t pool = nullptr;
  const cudaError_t status = cudaDeviceGetMemPool(&pool, ordinalOf(context));
  return status == cudaSuccess ? cudaMallocFromPoolAsync(pointer, bytes, pool, stream) : status;
}

extern "C" cudaError_t cudaMallocAsync_ptsz(void** pointer, size_t bytes, cudaStream_t stream) {
  return cudaMallocAsync(pointer, bytes, stream ? stream : cudaStreamPerThread);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t handle, const cudaMemAccessDesc* list, size_t count) {
  const std::lock_guard lock(memory().mutex);
  const auto found = memory().pools.find(handle);
  if (found == memory().pools.end()) return cudaErrorInvalidValue;
  Pool& pool = found->second;
  for (size_t i = 0; i < count; ++i) {
    const int reader = list[i].location.id;
    if (!exists(reader) || (reader != pool.owner && !canAccessPeer(reader, pool.owner)))
      return cudaErrorInvalidDevice;
    if (list[i].flags == cudaMemAccessFlagsProtNone) {
      pool.readers.erase(reader);
    } else {
      pool.readers.insert(reader);
    }
  }
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t handle, cudaMemLocation* user) {
  const std::lock_guard lock(memory().mutex);
  const auto found = memory().pools.find(handle);
  if (found == memory().pools.end()) return cudaErrorInvalidValue;
  const bool mayUse = user->id == found->second.owner || found->second.readers.contains(user->id);
  *flags = mayUse ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t bytes,
                                cudaStream_t stream) {
  if (!exists(toDevice) || !exists(fromDevice)) return cudaErrorInvalidDevice;
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
}

/// It is ordered with all the work of both GPUs, before and after.
cudaError_t cudaMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t bytes) {
  for (const int device : {toDevice, fromDevice}) {
    if (const cudaError_t status = synchronize(device)) return status;
  }
  const cudaError_t status = cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
  return status == cudaSuccess ? cudaDeviceSynchronize() : status;
}

#if CUDART_VERSION >= 13000
using Place = cudaMemLocation;

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, Place place, unsigned flags,
                                 cudaStream_t stream) {
  return REAL(cudaMemPrefetchAsync)(pointer, bytes, realLocation(place), flags, stream);
}

extern "C" cudaError_t cudaMemPrefetchAsync_ptsz(const void* pointer, size_t bytes, Place place,
                                                 unsigned flags, cudaStream_t stream) {
  return cudaMemPrefetchAsync(pointer, bytes, place, flags, stream ? stream : cudaStreamPerThread);
}
#else
using Place = int;

static int realLocation(int device) { return device == cudaCpuDeviceId ? device : realOrdinal(device); }

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, Place place, cudaStream_t stream) {
  return REAL(cudaMemPrefetchAsync)(pointer, bytes, realLocation(place), stream);
}

extern "C" cudaError_t cudaMemPrefetchAsync_ptsz(const void* pointer, size_t bytes, Place place,
                                                 cudaStream_t stream) {
  return cudaMemPrefetchAsync(pointer, bytes, place, stream ? stream : cudaStreamPerThread);
}
#endif

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, Place place) {
  return REAL(cudaMemAdvise)(pointer, bytes, advice, realLocation(place));
}
