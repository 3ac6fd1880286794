// Allocations, memory pools, and what a pointer is.

#include <cuda.h>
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

void* allocateNow(MemoryKind kind, std::size_t bytes) {
  Context& context = currentContext();
  requireNoCapture();
  return bytes == 0 ? nullptr : allocate(context, kind, bytes)->base;
}

/// A stream-ordered allocation or free counts as a write to all of it.
void enqueueAsWrite(Stream& stream, const std::shared_ptr<Allocation>& allocation, std::function<void()> run = {}) {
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

/// CUDA waits for the memory's own GPU, unless it came from a pool; nothing waits for the other GPUs.
void freeNow(void* base, bool onHost) {
  currentContext();
  if (!base) return;
  requireNoCapture();
  const auto allocation = findToFree(base, onHost);
  if (!allocation->pool && !(onHost && allocation->context->gpu().has("hasty-free")))
    synchronize(*allocation->context, pendingIn(*allocation->context));
  for (const PendingAccess& use : allocation->pendingAccesses) {
    if (isDone({{use.stream, use.position}})) continue;
    report(fmt::format("{}: race: {} is freed while a queued {} still uses it", callName(), base, use.call));
    break;
  }
  release(allocation);
}

/// The address and size of the pages that a registration touches, or of the 2 MiB blocks that CUDA would
/// allocate.
std::pair<std::uintptr_t, std::size_t> mappingOf(const Allocation& allocation) {
  const std::size_t unit = allocation.kind == MemoryKind::registered ? 4096 : std::size_t{2} << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(allocation.base);
  const std::size_t lead = allocation.kind == MemoryKind::registered ? address % unit : 0;
  return {address - address % unit, (lead + allocation.bytes + unit - 1) / unit * unit};
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return runtimeCall([&] { *pointer = allocateNow(MemoryKind::device, bytes); });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return runtimeCall([&] {
    *pitch = (width + 511) / 512 * 512;
    *pointer = allocateNow(MemoryKind::device, *pitch * height);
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
      reportAndExit("the device address of registered memory is not simulated where it differs from the host's");
    *onDevice = onHost;
  });
}

cudaError_t cudaFree(void* pointer) {
  return runtimeCall([&] { freeNow(pointer, false); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return runtimeCall([&] { freeNow(pointer, true); });
}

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
      reportAndExit("cudaMemPoolGetAttribute is simulated only for the release threshold and the current sizes");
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

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return runtimeCall([&] {
    const Context& context = currentContext();
    *free = freeBytes(context.ordinal);
    *total = context.gpu().totalBytes();
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return runtimeCall([&] {
    const auto allocation = find(pointer);
    *attributes = {};
    attributes->device = allocation ? allocation->context->ordinal : cudaInvalidDeviceId;
    attributes->type = !allocation                          ? cudaMemoryTypeUnregistered
                       : allocation->onHost()               ? cudaMemoryTypeHost
                       : allocation->kind == MemoryKind::device ? cudaMemoryTypeDevice
                                                            : cudaMemoryTypeManaged;
    if (allocation) attributes->devicePointer = const_cast<void*>(pointer);
    if (attributes->type != cudaMemoryTypeDevice) attributes->hostPointer = const_cast<void*>(pointer);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr pointer) {
  return static_cast<CUresult>(call([&] {
    const auto found = find(reinterpret_cast<void*>(pointer));  // NOLINT(performance-no-int-to-ptr)
    for (unsigned i = 0; i < count; ++i) {
      const auto answer = [&](auto value) { *static_cast<decltype(value)*>(answers[i]) = value; };
      switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
          answer(!found ? 0U : unsigned{found->onHost() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
          break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED:
          answer(found && found->kind == MemoryKind::managed ? 1U : 0U);
          break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
          answer(found ? found->context->ordinal : cudaInvalidDeviceId);
          break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
          if (found) answer(reinterpret_cast<CUdeviceptr>(found->base));
          break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
          if (found) answer(found->bytes);
          break;
        case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
          if (found) answer(CUdeviceptr{mappingOf(*found).first});
          break;
        case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
          if (found) answer(mappingOf(*found).second);
          break;
        case CU_POINTER_ATTRIBUTE_CONTEXT:
          answer(found && !found->pool ? reinterpret_cast<CUcontext>(found->context) : nullptr);
          break;
        case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
          answer(found && found->pool ? found->pool->handle : nullptr);
          break;
        case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
          answer(found && found->kind == MemoryKind::device && !found->pool ? 1U : 0U);
          break;
        default:
          reportAndExit(
              "cuPointerGetAttributes: only the memory type, device, context, pool, range and mapping are "
              "simulated");
      }
    }
  }));
}
