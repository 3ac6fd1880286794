// The runtime's streams, events, host functions and graphs.

#include <cuda_runtime_api.h>
#include <algorithm>

#include "counters.hpp"
#include "report.hpp"
#include "stream.hpp"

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
auto& graphs = *new Registry<Graph, cudaGraph_t>("graph");
auto& executables = *new Registry<Graph, cudaGraphExec_t>("executable graph");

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

cudaError_t streamCall(cudaStream_t handle, const std::function<void(Stream&)>& body,
                       const char* name = __builtin_FUNCTION()) {
  return runtimeCall(
      [&] {
        currentContext();
        body(streamAt(handle));
      },
      name);
}

cudaStream_t createStream(unsigned flags, int priority) {
  require(flags <= cudaStreamNonBlocking);
  const auto stream = Stream::create(currentContext(), flags == cudaStreamDefault);
  stream->priority = std::clamp(priority, -5, 0);
  return streams().add(stream);
}

}  // namespace

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return runtimeCall([&] { *stream = createStream(cudaStreamDefault, 0); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return runtimeCall([&] { *stream = createStream(flags, 0); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return runtimeCall([&] { *stream = createStream(flags, priority); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return runtimeCall([&] {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return streamCall(handle, [&](Stream& stream) {
    streams().remove(handle);
    stream.greenContext.reset();
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return streamCall(
      handle, [&](Stream& stream) { *flags = stream.blocking ? cudaStreamDefault : cudaStreamNonBlocking; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return streamCall(handle, [&](Stream& stream) { *priority = stream.priority; });
}

#if CUDART_VERSION >= 12080
cudaError_t cudaStreamGetDevice(cudaStream_t handle, int* device) {
  return streamCall(handle, [&](Stream& stream) { *device = stream.context->ordinal; });
}
#endif

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return streamCall(handle, [](Stream& stream) {
    requireNoCapture();
    synchronize(*stream.context, pendingOn(stream));
  });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return streamCall(handle, [](Stream& stream) {
    requireNoCapture();
    poll(*stream.context, pendingOn(stream), stream.polled);
  });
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

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* data) {
  return streamCall(handle, [&](Stream& stream) {
    require(function);
    enqueue(stream, {[=] { function(data); }});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return streamCall(handle, [&](Stream& stream) {
    require(callback && flags == 0);
    requireNotCapturing(stream);
    enqueue(stream, {[=] { callback(handle, cudaSuccess, data); }});
  });
}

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
      reportAndFail(fmt::format("an event of GPU {} is used on the wrong device: the stream belongs to GPU {}",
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

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return runtimeCall([&] { std::swap(*mode, threadCaptureMode); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return streamCall(handle, [&](Stream& stream) {
    require(!stream.isDefault(), cudaErrorStreamCaptureUnsupported);
    require(!stream.capture, cudaErrorIllegalState);
    static unsigned long long lastId = 0;
    stream.capture =
        std::make_shared<Graph>(Graph{{}, mode, std::this_thread::get_id(), stream.id, ++lastId});
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return streamCall(handle, [&](Stream& stream) {
    require(!stream.isDefault() || !capturesBlockingStream(*stream.context), cudaErrorStreamCaptureImplicit);
    *status = !stream.capture          ? cudaStreamCaptureStatusNone
              : stream.capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                       : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     size_t* nodeCount) {
  if (const cudaError_t error = cudaStreamIsCapturing(handle, status)) return error;
  return streamCall(handle, [&](Stream& stream) {
    if (graph || nodes || nodeCount) reportAndExit("the nodes of a capture are not simulated");
    if (id && stream.capture) *id = stream.capture->id;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* result) {
  return streamCall(handle, [&](Stream& origin) {
    *result = nullptr;
    const auto graph = origin.capture;
    require(graph != nullptr, cudaErrorIllegalState);
    require(graph->origin == origin.id, cudaErrorStreamCaptureUnmatched);
    const bool joined = std::ranges::all_of(graph->nodes, [&](const Graph::Node& node) {
      return origin.captureClock[node.stream] >= node.position;
    });
    graph->open = false;
    for (const auto& stream : allStreams()) {
      if (stream->capture != graph) continue;
      stream->capture.reset();
      stream->captureClock.clear();
    }
    require(!graph->invalidated, cudaErrorStreamCaptureInvalidated);
    require(joined, cudaErrorStreamCaptureUnjoined);
    *result = graphs.add(graph);
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return runtimeCall([&] { *executable = executables.add(graphs.at(graph)); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return streamCall(handle, [&](Stream& stream) {
    for (const Graph::Node& node : executables.at(executable)->nodes) {
      for (const Access& access : node.work.accesses) copyAccess(access.region, access.writes);
      enqueue(stream, node.work);
    }
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtimeCall([&] { graphs.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return runtimeCall([&] { executables.remove(executable); });
}
