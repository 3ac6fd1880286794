#include "device/default_stream.hpp"

#include <gpuctx/detail/per_thread_order.hpp>

#include <utility>

#include "device/device_state.hpp"

namespace gpuctx {
namespace detail {
namespace {

constinit std::atomic<bool> perThreadStreams = false;

StreamRef streamOrMain(Device& device, cudaStream_t stream) {
  return {device.cudaContext(), stream ? stream : device.stream()};
}

}  // namespace

bool usesPerThreadStreams() { return perThreadStreams.load(std::memory_order_relaxed); }

StreamRef resolveStream(cudaStream_t stream) {
  StreamRef resolved{nullptr, stream ? stream : cudaStreamLegacy};
  CUgreenCtx green = nullptr;
  check(driver.streamGetCtx(resolved.handle, &resolved.context, &green), "finding the GPU of a stream");
  const bool isPerThread = !stream && usesPerThreadStreams() && resolved.perThread().isCapturing();
  return isPerThread ? resolved.perThread() : resolved;
}

cudaStream_t unorderedDefaultStream(const Device& device) {
  if (device.isSlice()) return cudaStreamLegacy;
  return usesPerThreadStreams() ? cudaStreamPerThread : nullptr;
}

void orderAfterPerThreadStream(Device& device, cudaStream_t stream) {
  if (unorderedDefaultStream(device) != cudaStreamPerThread) return;
  const StreamRef own = streamOrMain(device, stream);
  own.waitIfSameCapture(own.perThread());
}

void orderBeforePerThreadStream(Device& device, cudaStream_t stream) {
  if (!device.isStarted() || unorderedDefaultStream(device) != cudaStreamPerThread) return;
  const StreamRef own = streamOrMain(device, stream);
  own.perThread().waitIfSameCapture(own);
}

std::vector<StreamRef> mainStreamsOf(std::span<Device* const> devices) {
  std::vector<StreamRef> streams(devices.size());
  std::ranges::transform(devices, streams.begin(), [](Device* device) { return StreamRef::mainOf(*device); });
  return streams;
}

void orderAllStreamsAfterMain(Device& device) {
  const StreamRef main = StreamRef::mainOf(device);
  if (!main.legacy().isCapturing() && !main.isCapturing()) main.legacy().wait(main);
  if (!device.isSlice()) return;
  const DeviceState& state = DeviceState::of(device);
  const std::lock_guard lock(state.mutex);
  for (const auto& lease : state.leases) lease->stream.waitIfSameCapture(main);
}

void synchronizeMainAndDefaultStreams(std::span<Device* const> own, std::span<Device* const> others) {
  int lastOrdinal = -1;
  const auto synchronize = [&](Device& device) {
    const DeviceGuard guard(device);
    const StreamRef main = StreamRef::mainOf(device);
    if (std::exchange(lastOrdinal, device.ordinal()) != device.ordinal() && !main.legacy().isCapturing()) {
      // The legacy stream counts as busy while any blocking stream is.
      if (main.legacy().isBusy()) {
        if (cudaStream_t stream = unorderedDefaultStream(device))
          StreamRef{main.context, stream}.synchronize();
        // Synchronizing an idle blocking stream does not wait for the legacy stream, but an event on it does.
        main.record().synchronize();
      }
      if (!device.isSlice()) return;
    }
    main.synchronize();
  };
  for (Device* device : own) synchronize(*device);
  for (Device* device : others) {
    if (!std::ranges::contains(own, device) && DeviceState::of(*device).isReady() &&
        !StreamRef::mainOf(*device).isCapturing())
      synchronize(*device);
  }
}

}  // namespace detail

void Device::orderAfter(Device& other) {
  const DeviceGuard guard(other);  // detects a reset before its stream is read
  detail::orderAfterPerThreadStream(other);
  orderAfter(other.stream());
}

void Device::orderAfter(cudaStream_t other) {
  const DeviceGuard guard(*this);
  detail::StreamRef::mainOf(*this).wait(detail::resolveStream(other));
  detail::orderBeforePerThreadStream(*this);
}

void Device::orderBefore(cudaStream_t other) {
  const DeviceGuard guard(*this);
  detail::orderAfterPerThreadStream(*this);
  detail::resolveStream(other).wait(detail::StreamRef::mainOf(*this));
}

}  // namespace gpuctx

void gpuctxUsePerThreadStreams() { gpuctx::detail::perThreadStreams = true; }
