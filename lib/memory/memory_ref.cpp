#include "memory/memory_ref.hpp"

#include <gpuctx/context.hpp>

#include <sys/uio.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>

#include "context/context_state.hpp"
#include "core/errors.hpp"
#include "cuda/stream_ref.hpp"
#include "device/device_state.hpp"
#include "memory/pinned_memory.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

template <class... Answers>
void ask(const void* address, std::array<CUpointer_attribute, sizeof...(Answers)> asked,
         Answers*... answers) {
  std::array pointers{static_cast<void*>(answers)...};
  check(driver.pointerGetAttributes(asked.size(), asked.data(), pointers.data(),
                                    reinterpret_cast<CUdeviceptr>(address)),
        "asking where memory lies");
}

/// What CUDA knows of an address.
struct Allocation {
  explicit Allocation(const void* pointer) : address(pointer) {
    ask(address,
        std::array{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE},
        &type, &managed, &ordinal, &start, &size);
  }

  bool isPinned() const { return type == CU_MEMORYTYPE_HOST && !managed; }
  /// From the address to the end; all there are if CUDA tells no end.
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

/// Whether it is a registered part of an array of the user's, which may go on at `next`. CUDA does not tell
/// that from cudaHostAlloc's memory, except that it maps the latter in whole, aligned blocks.
bool mayContinue(const Allocation& allocation, const void* next) {
  constexpr std::size_t blockBytes = std::size_t{2} << 20;
  if (!allocation.isPinned() || isPinnedBuffer(allocation.start)) return false;
  CUdeviceptr mapping = 0;
  std::size_t mappedBytes = 0;
  ask(allocation.address,
      std::array{CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE}, &mapping,
      &mappedBytes);
  return (mapping | mappedBytes) % blockBytes != 0 || (mappedBytes == allocation.size && isReadable(next));
}

}  // namespace

Location memoryOf(const Device& device) { return {Memory::device, &DeviceState::of(device).gpu, true}; }

Location locate(const void* first, std::size_t bytes, std::string_view name) {
  const std::vector<PhysicalGpu*>& gpus = ContextState::instance().inventory().gpus;
  if (gpus.empty() || bytes == 0) return {};
  const Allocation allocation(first);
  if (allocation.type == 0) return {};
  std::size_t covered = 0;
  for (Allocation piece = allocation; piece.bytesLeft() < bytes - covered;) {
    covered += piece.bytesLeft();
    const void* next = static_cast<const std::byte*>(first) + covered;
    if (!mayContinue(piece, next))
      throwInvalid("{} has {} bytes, but its allocation ends after {}", name, bytes, covered);
    piece = Allocation(next);
  }
  if (allocation.isPinned()) return {.kind = Memory::pinned, .isPiecewise = covered > 0};
  if (allocation.ordinal < 0 || allocation.ordinal >= std::ssize(gpus))
    throwInvalid("{} is memory of a GPU that this process cannot see", name);
  return {allocation.managed ? Memory::managed : Memory::device, gpus[allocation.ordinal]};
}

std::size_t pinnedBytesFrom(const void* address) {
  const Allocation allocation(address);
  return allocation.isPinned() ? allocation.bytesLeft() : 0;
}

Location locateOnHost(const void* first, std::size_t bytes, std::string_view name) {
  if (bytes > 0 && !first) throwInvalid("{} is a null pointer", name);
  const Location location = locate(first, bytes, name);
  if (location.kind == Memory::device)
    throwInvalid("{} is in a GPU's memory, but must be in the host's", name);
  return location;
}

bool isCoveredByLink(const Device& from, const void* address, const Location& location) {
  if (location.kind != Memory::device || location.isOurs) return true;
  CUmemoryPool pool = nullptr;
  unsigned isPlain = 0;
  ask(address,
      std::array{CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE}, &pool,
      &isPlain);
  if (!pool || location.gpu->owns(pool)) return pool || isPlain != 0;
  cudaMemAccessFlags access{};
  cudaMemLocation user{};
  user.type = cudaMemLocationTypeDevice;
  user.id = from.ordinal();
  const OutsideCapture outside;
  check(cudaMemPoolGetAccess(&access, pool, &user), "asking about a memory pool");
  return access == cudaMemAccessFlagsProtReadWrite;
}

Device& deviceOn(const PhysicalGpu& gpu) {
  if (thisThread.device && thisThread.device->ordinal() == gpu.ordinal) return *thisThread.device;
  const auto started = std::ranges::find_if(gpu.devices, &Device::isStarted);
  return started == gpu.devices.end() ? *gpu.devices.front() : **started;
}

Device* currentDevice() {
  CUcontext context = nullptr;
  if (GpuContext::instance().deviceCount() == 0 || driver.ctxGetCurrent(&context) != CUDA_SUCCESS || !context)
    return nullptr;
  return &GpuContext::instance().current();
}

}  // namespace gpuctx::detail
