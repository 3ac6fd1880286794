// Registering pages from mmap is several times as fast as cudaHostAlloc, and the pages stay valid if other
// code resets the GPU.

#include "memory/pinned_memory.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

/// Pinned pages cannot be swapped out, so asking for more than this would get a process killed.
std::size_t hostBytes() {
  struct sysinfo info{};
  sysinfo(&info);
  return info.totalram * info.mem_unit;
}

void* mapPages(std::size_t bytes) {
  void* memory = bytes < hostBytes()
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    throwOutOfMemory(
        fmt::format("out of host memory: {} bytes were asked for, and it has {}", bytes, hostBytes()));
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

/// Calls `release` once no GPU can be using the memory. Returns false if CUDA still holds it.
bool releaseWhenIdle(void* memory, cudaError_t (*release)(void*), const PhysicalGpu& gpu, ContextId id) {
  if (!cudaIsAvailable()) return false;
  ignoringErrors([&] { gpu.node.synchronize(); });
  if (!gpu.isLive(id)) return true;
  const ContextScope scope(gpu.context);
  const cudaError_t status = release(memory);
  clearLastError(status);
  return status == cudaSuccess;
}

bool needsCudaHostAlloc(const Device* device) {
  return device->isUsable() && device->properties().canUseHostPointerForRegisteredMem == 0;
}

/// After a success it allocates nothing, since the memory has no owner yet.
void checkPinning(cudaError_t status, std::size_t bytes) {
  if (status != cudaSuccess) check(status, fmt::format("pinning {} bytes", bytes));
}

}  // namespace

bool isPinnedBuffer(Node& node, std::uintptr_t address) {
  const std::lock_guard lock(node.pinnedMutex);
  return node.pinnedAddresses.contains(address);
}

std::shared_ptr<void> allocatePinnedMemory(std::size_t bytes, Device* device) {
  if (!device) return {mapPages(bytes), [bytes](void* pages) { munmap(pages, bytes); }};
  const DeviceGuard guard(*device);
  const PhysicalGpu& gpu = DeviceState::of(*device).gpu;
  const ContextId id = DeviceState::of(*device).contextId;
  if (bytes < hostBytes() && std::ranges::any_of(gpu.node.devices, needsCudaHostAlloc)) {
    void* memory = nullptr;
    checkPinning(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped), bytes);
    return {std::memset(memory, 0, bytes),
            [&gpu, id](void* pages) { releaseWhenIdle(pages, cudaFreeHost, gpu, id); }};
  }

  void* memory = mapPages(bytes);
  const cudaError_t status =
      cudaHostRegister(memory, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped);
  if (status != cudaSuccess) munmap(memory, bytes);
  checkPinning(status, bytes);
  std::shared_ptr<void> owner(memory, [&gpu, id, bytes](void* pages) {
    // Pages that stay registered must stay mapped, or mmap would return their addresses again.
    if (!releaseWhenIdle(pages, cudaHostUnregister, gpu, id)) return;
    const std::lock_guard lock(gpu.node.pinnedMutex);
    gpu.node.pinnedAddresses.erase(reinterpret_cast<std::uintptr_t>(pages));
    munmap(pages, bytes);
  });
  const std::lock_guard lock(gpu.node.pinnedMutex);
  gpu.node.pinnedAddresses.insert(reinterpret_cast<std::uintptr_t>(memory));
  return owner;
}

}  // namespace gpuctx::detail
