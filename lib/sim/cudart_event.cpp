// The runtime's events.

#include <cuda_runtime_api.h>

#include "counters.hpp"
#include "scheduler.hpp"

using namespace gpuctx::sim;

namespace {

struct Event : ContextObject {
  Event(Context& owner, unsigned creationFlags)
      : ContextObject(owner), flags(creationFlags), counter("event", owner) {}

  unsigned flags;
  InstanceCounter counter;
  bool recorded = false;
  Clock clock;
  Clock polled;
  std::shared_ptr<Graph> capture;
};

auto& events = *new Registry<Event, cudaEvent_t>("event");

std::shared_ptr<Event> eventAt(cudaEvent_t handle) {
  currentContext();
  events.at(handle)->requireAlive("event");
  return events.at(handle);
}

std::shared_ptr<Event> eventToWaitFor(cudaEvent_t handle) {
  auto event = eventAt(handle);
  if (event->capture) event->capture->invalidated = true;
  require(!event->capture, cudaErrorCapturedEvent);
  return event;
}

}  // namespace

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return runtimeCall(
      [&] { *event = events.add(std::make_shared<Event>(currentContext(), cudaEventDefault)); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtimeCall([&] { *event = events.add(std::make_shared<Event>(currentContext(), flags)); });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return runtimeCall([&] {
    eventAt(event);
    events.remove(event);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t eventHandle, cudaStream_t handle) {
  return streamCall(handle, [&](Stream& stream) {
    const auto event = eventAt(eventHandle);
    if (event->context != stream.context) {
      reportAndFail(
          fmt::format("an event of GPU {} is used on the wrong device: the stream belongs to GPU {}",
                      event->context->ordinal, stream.context->ordinal),
          cudaErrorInvalidResourceHandle);
    }
    // An untimed event follows the legacy stream, but does not make a wait for its blocking stream do so.
    const bool isPassive = (event->flags & cudaEventDisableTiming) && stream.blocking && !stream.isDefault();
    if (!stream.capture && !isPassive) enqueue(stream, {});
    event->recorded = true;
    event->capture = stream.capture;
    event->clock = stream.capture ? stream.captureClock : stream.clock;
    if (!stream.capture && isPassive) merge(event->clock, stream.context->defaultStream->clock);
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return runtimeCall([&] {
    const auto event = eventToWaitFor(handle);
    requireNoCapture();
    synchronize(*event->context, event->clock);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
  return runtimeCall([&] {
    const auto event = eventToWaitFor(handle);
    requireNoCapture();
    poll(*event->context, event->clock, event->polled);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t startHandle, cudaEvent_t endHandle) {
  return runtimeCall(
      [&] {
        const auto start = eventToWaitFor(startHandle);
        const auto end = eventToWaitFor(endHandle);
        if (start->context != end->context) {
          reportAndFail("the two events belong to different devices", cudaErrorInvalidResourceHandle);
        }
        for (const auto& event : {start, end}) {
          require(event->recorded && !(event->flags & cudaEventDisableTiming),
                  cudaErrorInvalidResourceHandle);
        }
        require(isDone(start->clock) && isDone(end->clock), cudaErrorNotReady);
        *milliseconds = 1;  // speed is not modelled
      },
      "cudaEventElapsedTime");
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t eventHandle, unsigned /*flags*/) {
  return streamCall(handle, [&](Stream& stream) {
    const auto event = eventAt(eventHandle);
    if (event->capture) {
      require(event->capture->open, cudaErrorInvalidValue);
      require(!stream.isDefault(), cudaErrorStreamCaptureImplicit);
      require(!stream.capture || stream.capture == event->capture, cudaErrorStreamCaptureMerge);
      stream.capture = event->capture;
      return merge(stream.captureClock, event->clock);
    }
    if (stream.capture && event->recorded) stream.capture->invalidated = true;
    require(!stream.capture || !event->recorded, cudaErrorStreamCaptureIsolation);
    merge(stream.clock, event->clock);
    enqueue(stream, {});
  });
}
