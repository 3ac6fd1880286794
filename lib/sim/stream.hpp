#pragma once

#include <deque>
#include <functional>

#include "clock.hpp"
#include "graph.hpp"

namespace gpuctx::sim {

struct Stream : ContextObject {
  using ContextObject::ContextObject;
  static std::shared_ptr<Stream> create(Context& context, bool blocking);

  std::uint64_t id = 0;
  bool blocking = true;
  int priority = 0;
  std::shared_ptr<void> greenContext;
  unsigned firstSm = 0;
  unsigned smCount = 0;  ///< 0 unless a green context limits it
  Clock clock;           ///< what the next piece of work must wait for
  std::deque<QueuedWork> queue;
  std::uint64_t done = 0;
  bool running = false;
  Clock polled;
  std::uint64_t releases = 0;  ///< how many its kernels have made
  std::map<std::uint64_t, Clock>
      acquired;  ///< all that its kernels had acquired, by the position of the last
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
/// Every stream that has a handle, a context, or work that may still race.
const std::map<std::uint64_t, std::shared_ptr<Stream>>& streamsById();
/// A copy of that list, for a caller that releases the lock.
std::vector<std::shared_ptr<Stream>> allStreams();

/// Whether a blocking stream of the context is being captured, which forbids the use of its legacy stream.
bool capturesBlockingStream(const Context& context);
/// The work that synchronizing the stream waits for. This adds no ordering.
Clock pendingOn(Stream& stream);
Clock pendingIn(const Context& context);
bool hasRun(std::uint64_t stream, std::uint64_t position);
bool isDone(const Clock& clock);

/// Queues work, or captures it, and reports its races with earlier work.
void enqueue(Stream& stream, Work work);
/// The serial number of the work that was queued last.
std::uint64_t lastSerial();

/// Fails, and invalidates the capture, if a capture forbids this thread to allocate or wait.
void requireNoCapture();
/// Fails, and invalidates the capture, if the stream is being captured.
void requireNotCapturing(const Stream& stream);
extern thread_local cudaStreamCaptureMode threadCaptureMode;

}  // namespace gpuctx::sim
