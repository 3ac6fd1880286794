// Pinned host memory. Pinning pages of our own is several times as fast as cudaHostAlloc, and they stay the
// user's if other code resets the GPU.

#include "memory/pinned_memory.hpp"

#include <gpuctx/buffer.hpp>

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <algorithm>
#include <cstring>
#include <optional>
#include <set>

#include "context/context_state.hpp"
#include "core/bytes.hpp"
#include "device/device_state.hpp"
#include "memory/memory_ref.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

struct Registrations {
  std::mutex mutex;
  std::set<std::uintptr_t> addresses;
};

Registrations& registrations() {
  static auto& instance = *new Registrations;
  return instance;
}

/// Pinned pages cannot be swapped out, so asking for more than this would get a process killed.
std::size_t hostBytes() {
  struct sysinfo info{};
  sysinfo(&info);
  return info.totalram * info.mem_unit;
}

/// Calls `free` once no GPU can be using the memory. False if CUDA still holds it.
bool giveBack(void* memory, cudaError_t (*free)(void*), const PhysicalGpu& gpu, ContextId life) {
  for (PhysicalGpu* other : ContextState::instance().inventory().gpus)
    ignoringErrors([&] { other->synchronize(); });
  if (!gpu.isLive(life)) return true;
  const ContextScope scope(gpu.context);
  const cudaError_t status = free(memory);
  clearLastError(status);
  return status == cudaSuccess;
}

/// Where some GPU cannot use registered pages at the host's address, CUDA has to allocate them.
bool allCanUseOwnPages() {
  return std::ranges::all_of(ContextState::instance().inventory().devices, [](const Device* device) {
    return !device->isUsable() || device->properties().canUseHostPointerForRegisteredMem != 0;
  });
}

/// After a success it allocates nothing, since the memory has no owner yet.
void checkPinning(cudaError_t status, std::size_t bytes) {
  if (status != cudaSuccess) check(status, fmt::format("pinning {} bytes", bytes));
}

std::shared_ptr<void> allocateByCuda(std::size_t bytes, const DeviceState& state) {
  void* memory = nullptr;
  checkPinning(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped), bytes);
  return {std::memset(memory, 0, bytes), [gpu = &state.gpu, life = state.contextId.load()](void* ending) {
            if (cudaIsAvailable()) giveBack(ending, cudaFreeHost, *gpu, life);
          }};
}

}  // namespace

bool isPinnedBuffer(std::uintptr_t address) {
  const std::lock_guard lock(registrations().mutex);
  return registrations().addresses.contains(address);
}

std::shared_ptr<void> allocatePinned(Index count, std::size_t elementBytes) {
  const std::size_t bytes = bytesOf(count, elementBytes, "elements");
  if (bytes == 0) return nullptr;
  Registrations& known = registrations();
  Device* current = currentDevice();
  const Devices devices = current ? Devices{current} : ContextState::instance().readyOrNone();
  std::optional<DeviceGuard> guard;
  if (!devices.empty()) guard.emplace(*devices.front());
  if (guard && bytes < hostBytes() && !allCanUseOwnPages())
    return allocateByCuda(bytes, DeviceState::of(*devices.front()));

  void* memory = bytes < hostBytes()
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    throwOutOfMemory(
        fmt::format("out of host memory: {} bytes were asked for, and it has {}", bytes, hostBytes()));
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  if (devices.empty()) return {memory, [bytes](void* ending) { munmap(ending, bytes); }};
  const DeviceState& state = DeviceState::of(*devices.front());
  const cudaError_t status =
      cudaHostRegister(memory, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped);
  if (status != cudaSuccess) munmap(memory, bytes);
  checkPinning(status, bytes);
  std::shared_ptr<void> owner(memory,
                              [&known, bytes, gpu = &state.gpu, life = state.contextId.load()](void* ending) {
                                // Pages that stay registered must stay mapped, or their addresses would be
                                // given out again.
                                if (!cudaIsAvailable() || !giveBack(ending, cudaHostUnregister, *gpu, life))
                                  return;
                                const std::lock_guard lock(known.mutex);
                                known.addresses.erase(reinterpret_cast<std::uintptr_t>(ending));
                                munmap(ending, bytes);
                              });
  const std::lock_guard lock(known.mutex);
  known.addresses.insert(reinterpret_cast<std::uintptr_t>(memory));
  return owner;
}

}  // namespace gpuctx::detail
