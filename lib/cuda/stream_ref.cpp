// Waits between streams.

#include "cuda/stream_ref.hpp"

#include <gpuctx/device.hpp>

#include "device/default_stream.hpp"

namespace gpuctx {
namespace detail {

Queue Queue::of(cudaStream_t stream) {
  CUcontext context = nullptr;
  CUgreenCtx green = nullptr;
  if (!stream)
    stream =
        usesPerThreadStreams() && isCapturing(cudaStreamPerThread) ? cudaStreamPerThread : cudaStreamLegacy;
  check(driver.streamGetCtx(stream, &context, &green), "finding the GPU of a stream");
  return {context, stream};
}

Queue Queue::mainOf(Device& device) { return {device.cudaContext(), device.stream()}; }

bool isCapturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture{};
  const cudaError_t status = cudaStreamIsCapturing(stream, &capture);
  if (status == cudaErrorStreamCaptureImplicit) return clearLastError(status), true;
  check(status, "asking about a capture");
  return capture != cudaStreamCaptureStatusNone;
}

bool isCaptured(Queue queue) {
  const ContextScope scope(queue.context);
  return isCapturing(queue.stream);
}

CaptureId captureOf(Queue queue) {
  const ContextScope scope(queue.context);
  cudaStreamCaptureStatus status{};
  CaptureId id = 0;
  check(cudaStreamGetCaptureInfo(queue.stream, &status, &id), "asking about a capture");
  // One that has been invalidated has no id.
  return status == cudaStreamCaptureStatusNone     ? 0
         : status == cudaStreamCaptureStatusActive ? id
                                                   : ~CaptureId{};
}

bool isBusy(Queue queue) {
  const ContextScope scope(queue.context);
  const OutsideCapture outside;
  const cudaError_t status = cudaStreamQuery(queue.stream);
  clearLastError(status);
  return status != cudaSuccess;
}

void waitFor(Queue queue) {
  const ContextScope scope(queue.context);
  check(cudaStreamSynchronize(queue.stream), "waiting for its work");
}

Point::Point(Queue queue) : queue_(queue) {
  const ContextScope scope(queue.context);
  auto event = std::make_unique<const Event>();
  event->record(queue.stream);
  event_ = std::move(event);
}

Point::~Point() {
  const ContextScope scope(queue_.context);
  event_.reset();
}

void Point::moveTo(Queue queue) {
  const ContextScope scope(queue.context);
  event_->record(queue.stream);
  queue_ = queue;
}

void Point::holdBack(Queue queue) const {
  if (queue == queue_) return;
  const ContextScope scope(queue.context);
  event_->holdBack(queue.stream);
}

void Point::wait() const {
  const ContextScope scope(queue_.context);
  check(cudaEventSynchronize(event_->get()), "waiting for its work");
}

void order(Queue first, Queue then) {
  if (first != then) Point(first).holdBack(then);
}

void orderIfAlike(Queue first, Queue then) {
  if (captureOf(first) == captureOf(then)) order(first, then);
}

}  // namespace detail

using detail::Queue;

void Device::orderAfter(Device& other) {
  const DeviceGuard guard(other);  // notices a reset before its stream is read
  detail::orderAfterPerThreadStream(other);
  orderAfter(other.stream());
}

void Device::orderAfter(cudaStream_t other) {
  const DeviceGuard guard(*this);
  order(Queue::of(other), Queue::mainOf(*this));
  detail::orderBeforePerThreadStream(*this);
}

void Device::orderBefore(cudaStream_t other) {
  const DeviceGuard guard(*this);
  detail::orderAfterPerThreadStream(*this);
  order(Queue::mainOf(*this), Queue::of(other));
}

}  // namespace gpuctx
