#include "stream.hpp"

#include <unistd.h>
#include <algorithm>
#include <csignal>

#include "race_check.hpp"
#include "scheduler.hpp"

namespace gpuctx::sim {
namespace {

std::uint64_t serial = 0;

std::map<std::uint64_t, std::shared_ptr<Stream>>& byId() {
  static auto& all = *new std::map<std::uint64_t, std::shared_ptr<Stream>>;
  return all;
}

/// What the next operation on a legacy default stream must wait for: all blocking streams of its context.
Clock pendingOnBlockingStreams(const Context& context) {
  Clock clock;
  for (const auto& [id, other] : byId()) {
    if (other->context != &context || !other->blocking) continue;
    if (other->capture) other->capture->invalidated = true;
    require(!other->capture, cudaErrorStreamCaptureImplicit);
    merge(clock, other->clock);
  }
  return clock;
}

/// Adds the implicit synchronization between the legacy default stream and the context's blocking streams.
void addImplicitSynchronization(Stream& stream) {
  if (stream.isDefault()) return merge(stream.clock, pendingOnBlockingStreams(*stream.context));
  if (stream.blocking) merge(stream.clock, stream.context->defaultStream->clock);
}

/// It is a blocking stream like any other, created on first use.
Stream& perThreadStream(Context& context) {
  auto& all = context.perThreadStreams;
  if (!all.contains(gettid())) {
    std::erase_if(all, [](const auto& entry) { return tgkill(getpid(), entry.first, 0) != 0; });
    all.emplace(gettid(), Stream::create(context, true));
  }
  return *all[gettid()];
}

void capture(Stream& stream, Work work) {
  require(!stream.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  for (const Graph::Node& node : stream.capture->nodes) {
    if (!covers(stream.captureClock, node.stream, node.position)) checkCapturedWork(node.work, work);
  }
  Clock after = stream.captureClock;
  stream.capture->nodes.push_back(
      {std::move(work), stream.id, ++stream.captureClock[stream.id], std::move(after)});
}

void invalidate(Graph& graph) {
  graph.invalidated = true;
  throw Failure{cudaErrorStreamCaptureUnsupported};
}

}  // namespace

thread_local bool nullIsPerThread = false;
thread_local cudaStreamCaptureMode threadCaptureMode = cudaStreamCaptureModeGlobal;

std::shared_ptr<Stream> Stream::create(Context& context, bool blocking) {
  std::erase_if(byId(), [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->queue.empty() && forgetIfSettled(*entry.second);
  });
  static std::uint64_t lastId = 0;
  auto stream = std::make_shared<Stream>(context);
  stream->id = ++lastId;
  stream->blocking = blocking;
  return byId()[lastId] = stream;
}

Registry<Stream, cudaStream_t>& streams() {
  static auto& registry = *new Registry<Stream, cudaStream_t>("stream");
  return registry;
}

Stream& streamAt(cudaStream_t handle) {
  if (handle == cudaStreamPerThread || (!handle && nullIsPerThread)) return perThreadStream(currentContext());
  if (!handle || handle == cudaStreamLegacy) return *currentContext().defaultStream;
  Stream& stream = *streams().at(handle);
  stream.requireAlive("stream");
  return stream;
}

cudaError_t streamCall(cudaStream_t handle, const std::function<void(Stream&)>& body, const char* name) {
  return runtimeCall(
      [&] {
        currentContext();
        body(streamAt(handle));
      },
      name);
}

const std::map<std::uint64_t, std::shared_ptr<Stream>>& streamsById() { return byId(); }

std::vector<std::shared_ptr<Stream>> allStreams() {
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [id, stream] : byId()) all.push_back(stream);
  return all;
}

bool capturesBlockingStream(const Context& context) {
  return std::ranges::any_of(byId(), [&](const auto& entry) {
    return entry.second->context == &context && entry.second->blocking && entry.second->capture;
  });
}

Clock pendingOn(Stream& stream) {
  requireNotCapturing(stream);
  return stream.isDefault() ? pendingOnBlockingStreams(*stream.context) : stream.clock;
}

Clock pendingIn(const Context& context) {
  Clock clock;
  for (const auto& [id, stream] : byId()) {
    if (stream->context == &context) merge(clock, stream->clock);
  }
  return clock;
}

bool hasRun(std::uint64_t stream, std::uint64_t position) {
  const auto found = byId().find(stream);
  return found == byId().end() || found->second->done >= position;
}

bool isDone(const Clock& clock) {
  return std::ranges::all_of(clock, [](const auto& entry) { return hasRun(entry.first, entry.second); });
}

void enqueue(Stream& stream, Work work) {
  if (std::erase_if(work.accesses, [](const Access& access) { return !access.allocation; }))
    work.usesPageableMemory = true;
  if (stream.capture) return capture(stream, std::move(work));
  addImplicitSynchronization(stream);
  std::erase_if(stream.clock, [](const auto& entry) { return hostHasSeen(entry.first, entry.second); });
  if (!work.run && !work.kernel && work.accesses.empty() && isDone(stream.clock)) return;
  QueuedWork queued{std::move(work), stream.clock, stream.id, stream.done + stream.queue.size() + 1,
                    ++serial,        callName()};
  checkWhenQueued(queued, stream.context->ordinal);
  stream.clock[stream.id] = queued.position;
  stream.queue.push_back(std::move(queued));
  noteNewWork();
}

std::uint64_t lastSerial() { return serial; }

void requireNoCapture() {
  if (threadCaptureMode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& [id, stream] : byId()) {
    Graph* graph = stream->capture.get();
    if (!graph || graph->mode == cudaStreamCaptureModeRelaxed) continue;
    if (graph->thread == std::this_thread::get_id() ||
        (graph->mode == cudaStreamCaptureModeGlobal && threadCaptureMode == cudaStreamCaptureModeGlobal)) {
      invalidate(*graph);
    }
  }
}

void requireNotCapturing(const Stream& stream) {
  if (stream.capture) invalidate(*stream.capture);
}

}  // namespace gpuctx::sim
