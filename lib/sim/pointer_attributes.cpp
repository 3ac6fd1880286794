// The runtime's and the driver's queries about a pointer.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "memory.hpp"
#include "report.hpp"

using namespace gpuctx::sim;

namespace {

/// The address and size of the pages that a registration touches, or of the 2 MiB blocks that CUDA would
/// allocate.
std::pair<std::uintptr_t, std::size_t> mappingOf(const Allocation& allocation) {
  const std::size_t unit = allocation.kind == MemoryKind::registered ? 4096 : std::size_t{2} << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(allocation.base);
  const std::size_t lead = allocation.kind == MemoryKind::registered ? address % unit : 0;
  return {address - address % unit, (lead + allocation.bytes + unit - 1) / unit * unit};
}

}  // namespace

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return runtimeCall([&] {
    const auto allocation = find(pointer);
    *attributes = {};
    attributes->device = allocation ? allocation->context->ordinal : cudaInvalidDeviceId;
    attributes->type = !allocation                              ? cudaMemoryTypeUnregistered
                       : allocation->onHost()                   ? cudaMemoryTypeHost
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
