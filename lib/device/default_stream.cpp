#include "device/default_stream.hpp"

#include <utility>

#include "cuda/stream_ref.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

constinit std::atomic<bool> perThreadStreams = false;

void orderWithPerThreadStream(Device& device, cudaStream_t stream, bool perThreadIsFirst) {
  if (defaultStreamToOrder(device) != cudaStreamPerThread) return;
  Queue first{device.cudaContext(), cudaStreamPerThread};
  Queue then{first.context, stream ? stream : device.stream()};
  if (!perThreadIsFirst) std::swap(first, then);
  orderIfAlike(first, then);
}

}  // namespace

bool usesPerThreadStreams() { return perThreadStreams.load(std::memory_order_relaxed); }

cudaStream_t defaultStreamToOrder(const Device& device) {
  if (device.isSlice()) return cudaStreamLegacy;
  return usesPerThreadStreams() ? cudaStreamPerThread : nullptr;
}

void orderAfterPerThreadStream(Device& device, cudaStream_t stream) {
  orderWithPerThreadStream(device, stream, true);
}

void orderBeforePerThreadStream(Device& device, cudaStream_t stream) {
  if (device.isStarted()) orderWithPerThreadStream(device, stream, false);
}

void waitForMainAndDefaultStreams(std::span<Device* const> own, std::span<Device* const> others) {
  int lastOrdinal = -1;
  const auto waitForDevice = [&](Device& device) {
    const DeviceGuard guard(device);
    const Queue main = Queue::mainOf(device);
    const Queue legacy{main.context, cudaStreamLegacy};
    // The legacy stream counts as busy while any blocking stream is.
    if (std::exchange(lastOrdinal, device.ordinal()) != device.ordinal() && !isCaptured(legacy)) {
      if (isBusy(legacy)) {
        if (cudaStream_t stream = defaultStreamToOrder(device)) waitFor({main.context, stream});
        // A wait for an idle blocking stream does not wait for the legacy stream, but one for its event does.
        Point(main).wait();
      }
      if (!device.isSlice()) return;
    }
    waitFor(main);
  };
  for (Device* device : own) waitForDevice(*device);
  for (Device* device : others) {
    if (!std::ranges::contains(own, device) && DeviceState::of(*device).isReady() &&
        !isCaptured(Queue::mainOf(*device)))
      waitForDevice(*device);
  }
}

}  // namespace gpuctx::detail

void gpuctxUsePerThreadStreams() { gpuctx::detail::perThreadStreams = true; }
