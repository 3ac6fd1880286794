// The runtime's memory pools and stream-ordered allocation.

#include <cuda_runtime_api.h>

#include "report.hpp"
#include "stream.hpp"

using namespace gpuctx::sim;

namespace {

cudaMemPool_t createPool(int ordinal) {
  require(!gpuAt(ordinal).has("no-pools"), cudaErrorNotSupported);
  const auto pool = std::make_shared<Pool>(ordinal);
  return pool->handle = pools().add(pool);
}

cudaMemPool_t defaultPool(int ordinal) {
  static auto& handles = *new std::map<int, cudaMemPool_t>;
  if (!handles.contains(ordinal)) handles.emplace(ordinal, createPool(ordinal));
  return handles[ordinal];
}

/// A stream-ordered allocation or free counts as a write to all of it.
void enqueueAsWrite(Stream& stream, const std::shared_ptr<Allocation>& allocation,
                    std::function<void()> run = {}) {
  if (stream.capture) reportAndExit("allocation within a graph is not simulated");
  enqueue(stream, {std::move(run), {{allocation, {allocation->base, allocation->bytes}, true}}});
}

void* allocateOn(Stream& stream, cudaMemPool_t handle, std::size_t bytes) {
  const auto& pool = pools().at(handle);
  if (bytes == 0) return nullptr;
  if (!stream.capture) requireNoCapture();
  const auto allocation = allocate(runtimeContext(pool->ordinal), MemoryKind::device, bytes, pool);
  enqueueAsWrite(stream, allocation);
  return allocation->base;
}

}  // namespace

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t handle) {
  return runtimeCall([&] {
    currentContext();
    Stream& stream = streamAt(handle);
    *pointer = allocateOn(stream, defaultPool(stream.context->ordinal), bytes);
  });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t handle) {
  return runtimeCall([&] {
    currentContext();
    *pointer = allocateOn(streamAt(handle), pool, bytes);
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return runtimeCall([&] {
    currentContext();
    if (!pointer) return;
    const auto allocation = findToFree(pointer, false);
    // From then on the next allocation may overwrite it.
    enqueueAsWrite(streamAt(handle), allocation, [allocation] { allocation->poison(); });
    allocation->freeSerial = lastSerial();
    release(allocation);
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return runtimeCall([&] { *pool = defaultPool(device); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return runtimeCall([&] { *pool = defaultPool(device); });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return runtimeCall([&] {
    require(properties->location.type == cudaMemLocationTypeDevice);
    requireNoCapture();
    *pool = createPool(properties->location.id);
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return runtimeCall([&] {
    pools().at(pool)->trimTo(0);
    pools().remove(pool);
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return runtimeCall([&] {
    if (attribute != cudaMemPoolAttrReleaseThreshold)
      reportAndExit("cudaMemPoolSetAttribute is simulated only for the release threshold");
    requireNoCapture();
    pools().at(pool)->releaseThreshold = *static_cast<std::uint64_t*>(value);
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return runtimeCall([&] {
    requireNoCapture();
    const Pool& pool = *pools().at(handle);
    const std::map<cudaMemPoolAttr, std::uint64_t> values{
        {cudaMemPoolAttrReleaseThreshold, pool.releaseThreshold},
        {cudaMemPoolAttrUsedMemCurrent, pool.usedBytes()},
        {cudaMemPoolAttrReservedMemCurrent, pool.reservedBytes()}};
    if (!values.contains(attribute))
      reportAndExit(
          "cudaMemPoolGetAttribute is simulated only for the release threshold and the current sizes");
    *static_cast<std::uint64_t*>(value) = values.at(attribute);
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
  return runtimeCall([&] { pools().at(pool)->trimTo(keep); });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t handle, const cudaMemAccessDesc* list, size_t count) {
  return runtimeCall([&] {
    Pool& pool = *pools().at(handle);
    for (size_t i = 0; i < count; ++i) {
      const int peer = list[i].location.id;
      require(peer == pool.ordinal || canAccessPeer(peer, pool.ordinal), cudaErrorInvalidDevice);
      if (list[i].flags == cudaMemAccessFlagsProtNone) {
        pool.peers.erase(peer);
      } else {
        pool.peers.insert(peer);
      }
    }
  });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t handle, cudaMemLocation* user) {
  return runtimeCall([&] {
    const Pool& pool = *pools().at(handle);
    *flags = user->id == pool.ordinal || pool.peers.contains(user->id) ? cudaMemAccessFlagsProtReadWrite
                                                                       : cudaMemAccessFlagsProtNone;
  });
}
