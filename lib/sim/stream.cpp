#include "stream.hpp"

#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>

#include "counters.hpp"
#include "report.hpp"

namespace gpuctx::sim {
namespace {

std::map<std::uint64_t, std::shared_ptr<Stream>>& byId() {
  static auto& all = *new std::map<std::uint64_t, std::shared_ptr<Stream>>;
  return all;
}

bool hasRun(std::uint64_t stream, std::uint64_t position) {
  const auto found = byId().find(stream);
  return found == byId().end() || found->second->done >= position;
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

void reportRace(const Access& access, const char* otherCall, bool otherWrites) {
  report(fmt::format(
      "{}: race: it {} {} memory at {:#x}, and nothing orders that after a {} by {} on another stream",
      callName(), access.writes ? "writes" : "reads",
      access.allocation->onHost() ? "pinned" : fmt::format("GPU {}'s", access.allocation->context->ordinal),
      access.region.begin, otherWrites ? "write" : "read", otherCall));
}

void recordAccess(const Stream& stream, const Access& access) {
  auto& pendingAccesses = access.allocation->pendingAccesses;
  std::erase_if(pendingAccesses, [&](const PendingAccess& use) {
    if (hasRun(use.stream, use.position)) return true;
    if (covers(stream.clock, use.stream, use.position)) {
      return use.region == access.region && (access.writes || !use.writes);  // the new access replaces it
    }
    if ((use.writes || access.writes) && use.region.overlaps(access.region))
      reportRace(access, use.call, use.writes);
    return false;
  });
  pendingAccesses.push_back(
      {stream.id, stream.clock.at(stream.id), access.region, access.writes, callName()});
}

void capture(Stream& stream, Work work) {
  require(!stream.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  for (const Graph::Node& node : stream.capture->nodes) {
    if (covers(stream.captureClock, node.stream, node.position)) continue;
    for (const Access& old : node.work.accesses) {
      for (const Access& access : work.accesses) {
        if ((old.writes || access.writes) && old.region.overlaps(access.region)) {
          reportRace(access, "captured work", old.writes);
        }
      }
    }
  }
  stream.capture->nodes.push_back({std::move(work), stream.id, ++stream.captureClock[stream.id]});
}

void runUpTo(const std::shared_ptr<Stream>& stream, std::uint64_t position) {
  static auto& progress = *new std::condition_variable_any;
  while (stream->done < position) {
    if (stream->running) {
      progress.wait(stateLock());
    } else if (const Clock& after = stream->queue.front().after; !isDone(after)) {
      wait(Clock(after));
    } else {
      Context& context = *stream->context;
      const Work work = std::move(stream->queue.front().work);
      if (work.run && context.gpu().has("bad-access")) context.fatal = cudaErrorIllegalAddress;
      if (work.run && context.fatal == cudaSuccess) {
        stream->running = inQueuedWork = true;
        stateLock().unlock();
        work.run();
        stateLock().lock();
        stream->running = inQueuedWork = false;
      }
      stream->queue.pop_front();
      ++stream->done;
      progress.notify_all();
    }
  }
}

/// Races are found only among queued work, so a thread that is about to run work first gives the other
/// threads a moment to queue theirs. After the first second, these pauses take at most a fifth of the time.
void waitForOtherThreads() {
  using namespace std::chrono_literals;
  using Time = std::chrono::steady_clock;
  static const Time::time_point began = Time::now();
  static Time::duration paused{};
  static int pausing = 0;
  static auto& arrival = *new std::condition_variable_any;
  const Time::time_point now = Time::now();
  if (liveThreadCount() < 2 || paused > 1s + (now - began) / 5) return;
  const bool first = pausing++ == 0;
  static int round = 0;
  if (const int mine = round; pausing < liveThreadCount())
    arrival.wait_for(stateLock(), 5ms, [&] { return round != mine; });
  else {
    ++round;
    arrival.notify_all();
  }
  --pausing;
  if (first) paused += Time::now() - now;
}

bool touchesMemory(const Clock& clock) {
  return std::ranges::any_of(clock, [](const auto& entry) {
    return !hasRun(entry.first, entry.second) &&
           std::ranges::any_of(byId()[entry.first]->queue,
                               [](const Stream::Queued& queued) { return !queued.work.accesses.empty(); });
  });
}

void invalidate(Graph& graph) {
  graph.invalidated = true;
  throw Failure{cudaErrorStreamCaptureUnsupported};
}

}  // namespace

thread_local bool nullIsPerThread = false;
thread_local cudaStreamCaptureMode threadCaptureMode = cudaStreamCaptureModeGlobal;

std::shared_ptr<Stream> Stream::create(Context& context, bool blocking) {
  std::erase_if(
      byId(), [](const auto& entry) { return entry.second.use_count() == 1 && entry.second->queue.empty(); });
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

bool isDone(const Clock& clock) {
  return std::ranges::all_of(clock, [](const auto& entry) { return hasRun(entry.first, entry.second); });
}

void enqueue(Stream& stream, Work work) {
  std::erase_if(work.accesses, [](const Access& access) { return !access.allocation; });
  if (stream.capture) return capture(stream, std::move(work));
  addImplicitSynchronization(stream);
  std::erase_if(stream.clock, [](const auto& entry) { return hasRun(entry.first, entry.second); });
  if (!work.run && work.accesses.empty() && stream.clock.empty()) return;
  Clock after = stream.clock;
  stream.clock[stream.id] = stream.done + stream.queue.size() + 1;
  for (const Access& access : work.accesses) recordAccess(stream, access);
  stream.queue.push_back({std::move(work), std::move(after)});
}

void wait(const Clock& clock) {
  for (const auto& [id, position] : clock) {
    if (const auto found = byId().find(id); found != byId().end())
      runUpTo(std::shared_ptr(found->second), position);
  }
}

void synchronize(const Context& context, const Clock& clock, bool polling) {
  if (!polling && !isDone(clock)) countWait(context);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `clock` may change while the lock is
  // released
  const Clock target = clock;

  if (touchesMemory(target)) waitForOtherThreads();
  wait(target);
  releaseAboveThresholds(context.ordinal);
  require(context.fatal == cudaSuccess, context.fatal);
}

void poll(const Context& context, const Clock& clock, Clock& polled) {
  if (!isDone(clock) && isDone(polled)) {
    polled = clock;
    throw Failure{cudaErrorNotReady};
  }
  synchronize(context, clock, true);
}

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
