// Waits between streams.

#include <gpuctx/device.hpp>

#include "device/driver.hpp"
#include "device/event.hpp"

namespace gpuctx {
namespace {

/// With a device current. An event must be of the same context as the stream that records it.
void order(cudaStream_t first, cudaStream_t then) {
  if (first == then) return;
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  check(detail::driver.streamGetCtx(first, &context, &green), "finding the GPU of a stream");
  const detail::ContextScope scope(context);
  const detail::Event event;
  event.record(first);
  event.holdBack(then);
}

}  // namespace

void Device::orderAfter(Device& other) {
  const DeviceGuard guard(other);  // notices a reset before its stream is read
  orderAfter(other.stream());
}

void Device::orderAfter(cudaStream_t other) {
  const DeviceGuard guard(*this);
  order(other, stream());
}

void Device::orderBefore(cudaStream_t other) {
  const DeviceGuard guard(*this);
  order(stream(), other);
}

}  // namespace gpuctx
