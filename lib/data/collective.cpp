#include "data/collective.hpp"

#include "context/context_state.hpp"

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
  check(cudaMemsetAsync(memory.data(), 0, memory.bytes(), memory.device().stream()), "clearing an array");
}

}  // namespace gpuctx::detail
