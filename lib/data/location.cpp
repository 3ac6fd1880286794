#include "data/location.hpp"

#include <gpuctx/context.hpp>

#include <algorithm>
#include <array>

#include "context/context_state.hpp"
#include "core/reject.hpp"
#include "device/device_state.hpp"
#include "device/order.hpp"
#include "device/process.hpp"

namespace gpuctx::detail {

Location memoryOf(const Device& device) { return {Memory::device, &DeviceState::of(device).gpu, true}; }

Location locate(const void* first, std::size_t bytes, std::string_view name) {
  const std::vector<Gpu*>& gpus = ContextState::instance().inventory().gpus;
  if (gpus.empty() || bytes == 0) return {};
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, asked.size()> answers{&type, &managed, &ordinal, &start, &size};
  const auto address = reinterpret_cast<CUdeviceptr>(first);
  check(driver.pointerGetAttributes(asked.size(), asked.data(), answers.data(), address),
        "asking where memory lies");
  if (type == 0) return {};
  if (const std::size_t offset = address - start; offset < size && bytes > size - offset)
    reject("{} has {} bytes, but its allocation ends after {}", name, bytes, size - offset);
  if (type == CU_MEMORYTYPE_HOST && !managed) return {Memory::pinned};
  if (ordinal < 0 || ordinal >= std::ssize(gpus))
    reject("{} is memory of a GPU that this process cannot see", name);
  return {managed ? Memory::managed : Memory::device, gpus[ordinal]};
}

Location locateOnHost(const void* first, std::size_t bytes, std::string_view name) {
  if (bytes > 0 && !first) reject("{} is a null pointer", name);
  const Location location = locate(first, bytes, name);
  if (location.kind == Memory::device) reject("{} is in a GPU's memory, but must be in the host's", name);
  return location;
}

bool isCoveredByLink(const Device& from, const void* address, const Location& location) {
  if (location.kind != Memory::device || location.isOurs) return true;
  CUmemoryPool pool = nullptr;
  unsigned isPlain = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
  std::array<void*, asked.size()> answers{static_cast<void*>(&pool), &isPlain};
  check(driver.pointerGetAttributes(asked.size(), asked.data(), answers.data(),
                                    reinterpret_cast<CUdeviceptr>(address)),
        "asking where memory lies");
  if (!pool || location.gpu->owns(pool)) return pool || isPlain != 0;
  cudaMemAccessFlags access{};
  cudaMemLocation user{};
  user.type = cudaMemLocationTypeDevice;
  user.id = from.ordinal();
  const OutsideCapture outside;
  check(cudaMemPoolGetAccess(&access, pool, &user), "asking about a memory pool");
  return access == cudaMemAccessFlagsProtReadWrite;
}

Device& deviceOn(const Gpu& gpu) {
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
