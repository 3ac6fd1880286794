#pragma once

#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// Owns an event. Like a StreamRef, it can be used whichever context is current.
class Event {
 public:
  explicit Event(CUcontext context, unsigned flags = cudaEventDisableTiming) : stream_{context, nullptr} {
    const ContextScope scope(context);
    check(cudaEventCreateWithFlags(&handle_, flags), "creating an event");
  }
  /// Records it at once.
  explicit Event(StreamRef stream) : Event(stream.context) { record(stream); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    const ContextScope scope(stream_.context);
    clearLastError(cudaEventDestroy(handle_));
  }

  cudaEvent_t handle() const { return handle_; }
  /// Where it was last recorded.
  StreamRef stream() const { return stream_; }

  /// On a stream of its own context. Streams that already wait for it are not affected.
  void record(StreamRef stream) {
    const ContextScope scope(stream.context);
    check(cudaEventRecord(handle_, stream.handle), "recording an event");
    stream_ = stream;
    isPending_ = true;
  }

  /// Blocks the host.
  void synchronize() const {
    const ContextScope scope(stream_.context);
    check(cudaEventSynchronize(handle_), "waiting for its work");
  }

  /// A query takes about a microsecond, so a completed event is not queried again.
  bool isComplete() {
    if (!isPending_) return true;
    const ContextScope scope(stream_.context);
    const cudaError_t status = cudaEventQuery(handle_);
    if (status != cudaErrorNotReady) check(status, "waiting for its work");
    isPending_ = status != cudaSuccess;
    return !isPending_;
  }

  /// Both must be complete, and created with timing.
  double secondsSince(const Event& start) const {
    const ContextScope scope(stream_.context);
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.handle_, handle_), "timing its work");
    return milliseconds / 1e3;
  }

 private:
  cudaEvent_t handle_ = nullptr;
  StreamRef stream_;
  bool isPending_ = false;
};

}  // namespace gpuctx::detail
