#include "array/collective.hpp"

#include "context/context_state.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {

void collectively(const char* call, std::vector<Device*> devices, const std::function<void()>& action) {
  ContextState& context = ContextState::instance();
  const auto turn = context.takeTurn(call);
  std::ranges::sort(devices, {}, &Device::id);  // so that the slices of a GPU lie together
  context.runner.inOrder(partsOn(devices, {}), action);
}

void fillWithZeros(const DeviceMemory& memory) {
  if (memory.bytes() == 0) return;
  const DeviceGuard guard(memory.device());
  const Queue main = Queue::mainOf(memory.device());
  check(cudaMemsetAsync(memory.data(), 0, memory.bytes(), main.stream), "clearing an array");
  if (const Queue legacy{main.context, cudaStreamLegacy}; !isCaptured(legacy) && !isCaptured(main))
    order(main, legacy);
  if (!memory.device().isSlice()) return;
  const DeviceState& state = DeviceState::of(memory.device());
  const std::lock_guard lock(state.mutex);
  for (const auto& lease : state.leases) orderIfAlike(main, {main.context, lease->stream});
}

}  // namespace gpuctx::detail
