#pragma once

#include <deque>
#include <functional>

#include "clock.hpp"
#include "graph.hpp"

// Note [What happens before what]
// Work runs only when the host waits for it, so work that has run is known to the host, and comes before all
// that is queued later. A race can therefore only be with work that is still queued. Each piece of work has a
// clock: how far along every stream must be before it may run. Two accesses race if they overlap, one of them
// writes, and the earlier is not within the clock of the later.

namespace gpuctx::sim {

struct Stream : ContextObject {
  struct Queued {
    Work work;
    Clock after;
  };

  using ContextObject::ContextObject;
  static std::shared_ptr<Stream> create(Context& context, bool blocking);

  std::uint64_t id = 0;
  bool blocking = true;
  int priority = 0;
  std::shared_ptr<void> greenContext;
  Clock clock;  ///< what the next piece of work must wait for
  std::deque<Queued> queue;
  std::uint64_t done = 0;
  bool running = false;
  Clock polled;
  std::shared_ptr<Graph> capture;
  Clock captureClock;

  bool isDefault() const { return context->defaultStream.get() == this; }
};

Registry<Stream, cudaStream_t>& streams();
/// Set while this thread is in the _ptsz or _ptds variant of a call.
extern thread_local bool nullIsPerThread;
/// The stream of a handle; null means a default stream of the current context.
Stream& streamAt(cudaStream_t handle);
/// A runtime call on a stream: runs `body` under the lock.
cudaError_t streamCall(cudaStream_t handle, const std::function<void(Stream&)>& body,
                       const char* name = __builtin_FUNCTION());
/// Every stream that has a handle, a context or work.
std::vector<std::shared_ptr<Stream>> allStreams();

/// Whether a blocking stream of the context is being captured, which forbids the use of its legacy stream.
bool capturesBlockingStream(const Context& context);
/// The work that synchronizing the stream waits for. This adds no ordering.
Clock pendingOn(Stream& stream);
Clock pendingIn(const Context& context);
bool isDone(const Clock& clock);

/// Queues work, or captures it, and reports its races with earlier work.
void enqueue(Stream& stream, Work work);
/// Runs all the work within a clock. The lock is released meanwhile.
void wait(const Clock& clock);
/// A wait by the program: it fails if the context has a sticky error.
void synchronize(const Context& context, const Clock& clock, bool polling = false);
/// Says "not ready" the first time that it is asked about unfinished work, and runs that work the second.
void poll(const Context& context, const Clock& clock, Clock& polled);

/// Fails, and invalidates the capture, if a capture forbids this thread to allocate or wait.
void requireNoCapture();
/// Fails, and invalidates the capture, if the stream is being captured.
void requireNotCapturing(const Stream& stream);
extern thread_local cudaStreamCaptureMode threadCaptureMode;

}  // namespace gpuctx::sim
