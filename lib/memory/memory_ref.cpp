#include "memory/memory_ref.hpp"

#include <sys/uio.h>
#include <unistd.h>
#include <array>
#include <cerrno>

#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "memory/pinned_memory.hpp"

namespace gpuctx::detail {
namespace {

template <class... Values>
void queryPointer(const void* address, std::array<CUpointer_attribute, sizeof...(Values)> attributes,
                  Values*... values) {
  std::array pointers{static_cast<void*>(values)...};
  check(driver.pointerGetAttributes(attributes.size(), attributes.data(), pointers.data(),
                                    reinterpret_cast<CUdeviceptr>(address)),
        "querying a pointer");
}

/// What CUDA knows of an address.
struct Allocation {
  explicit Allocation(const void* pointer) : address(pointer) {
    queryPointer(address,
                 std::array{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                            CU_POINTER_ATTRIBUTE_RANGE_SIZE},
                 &type, &managed, &ordinal, &start, &size);
  }

  bool isPinned() const { return type == CU_MEMORYTYPE_HOST && !managed; }
  /// From the address to the end of the allocation; SIZE_MAX if CUDA knows of no end.
  std::size_t bytesLeft() const {
    const std::size_t offset = reinterpret_cast<CUdeviceptr>(address) - start;
    return type != 0 && offset < size ? size - offset : SIZE_MAX;
  }

  const void* address;
  unsigned type = 0;  ///< 0 for pageable memory
  unsigned managed = 0;
  int ordinal = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
};

bool isReadable(const void* address) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

/// Whether it is a registered part of a user's array, which may continue at `next`. CUDA does not distinguish
/// that from cudaHostAlloc's memory, except that it maps the latter in whole, aligned blocks.
bool mayContinue(Node& node, const Allocation& allocation, const void* next) {
  constexpr std::size_t blockBytes = std::size_t{2} << 20;
  if (!allocation.isPinned() || isPinnedBuffer(node, allocation.start)) return false;
  CUdeviceptr mapping = 0;
  std::size_t mappedBytes = 0;
  queryPointer(allocation.address,
               std::array{CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE},
               &mapping, &mappedBytes);
  return (mapping | mappedBytes) % blockBytes != 0 || (mappedBytes == allocation.size && isReadable(next));
}

}  // namespace

MemoryRef MemoryRef::ownedBy(Device& device, const void* address, std::size_t rowPitch) {
  return MemoryRef{.kind = MemoryKind::device, .gpu = &DeviceState::of(device).gpu, .device = &device}.at(
      address, rowPitch);
}

MemoryRef MemoryRef::at(const void* address, std::size_t rowPitch) const {
  MemoryRef other = *this;
  other.data = static_cast<std::byte*>(const_cast<void*>(address));
  other.pitch = rowPitch;
  return other;
}

MemoryRef MemoryRef::locate(Node& node, const void* address, std::size_t bytes, std::string_view name) {
  if (bytes > 0 && !address) throwInvalid("{} is a null pointer", name);
  MemoryRef memory = MemoryRef().at(address);
  if (node.gpus.empty() || bytes == 0) return memory;
  const Allocation allocation(address);
  if (allocation.type == 0) return memory;
  std::size_t covered = 0;
  for (Allocation piece = allocation; piece.bytesLeft() < bytes - covered;) {
    covered += piece.bytesLeft();
    if (!mayContinue(node, piece, memory.data + covered))
      throwInvalid("{} has {} bytes, but its allocation ends after {}", name, bytes, covered);
    piece = Allocation(memory.data + covered);
  }
  if (allocation.isPinned())
    return {.data = memory.data, .kind = MemoryKind::pinned, .isPiecewise = covered > 0};
  if (allocation.ordinal < 0 || allocation.ordinal >= std::ssize(node.gpus))
    throwInvalid("{} is memory of a GPU that this process cannot see", name);
  memory.kind = allocation.managed ? MemoryKind::managed : MemoryKind::device;
  memory.gpu = node.gpus[allocation.ordinal].get();
  return memory;
}

MemoryRef MemoryRef::locateOnHost(Node& node, const void* address, std::size_t bytes, std::string_view name) {
  const MemoryRef memory = locate(node, address, bytes, name);
  if (memory.kind == MemoryKind::device)
    throwInvalid("{} is in a GPU's memory, but must be in the host's", name);
  return memory;
}

std::size_t MemoryRef::pinnedBytes() const {
  const Allocation allocation(data);
  return allocation.isPinned() ? allocation.bytesLeft() : 0;
}

bool MemoryRef::isAccessibleToPeer(const Device& peer) const {
  if (kind != MemoryKind::device || device) return true;
  CUmemoryPool pool = nullptr;
  unsigned isFromCudaMalloc = 0;
  queryPointer(
      data, std::array{CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE},
      &pool, &isFromCudaMalloc);
  if (!pool) return isFromCudaMalloc != 0;
  if (gpu->memoryPool.is(pool)) return true;
  cudaMemAccessFlags access{};
  cudaMemLocation location{};
  location.type = cudaMemLocationTypeDevice;
  location.id = peer.ordinal();
  const RelaxedCaptureScope relaxed;
  check(cudaMemPoolGetAccess(&access, pool, &location), "querying a memory pool");
  return access == cudaMemAccessFlagsProtReadWrite;
}

}  // namespace gpuctx::detail
