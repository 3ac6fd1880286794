#pragma once

#include <gpuctx/device.hpp>

#include <span>

#include "cuda/context_scope.hpp"
#include "cuda/relaxed_capture_scope.hpp"
#include "cuda/status.hpp"

namespace gpuctx::detail {

class Event;

using CaptureId = unsigned long long;

/// A borrowed stream and its context, so that it can be used whichever context is current. The library orders
/// and waits for GPU work through this class and Event.
struct StreamRef {
  CUcontext context = nullptr;
  cudaStream_t handle = nullptr;

  static StreamRef mainOf(Device& device) { return {device.cudaContext(), device.stream()}; }

  /// The default streams of the same context.
  StreamRef legacy() const { return {context, cudaStreamLegacy}; }
  StreamRef perThread() const { return {context, cudaStreamPerThread}; }

  /// Work that is queued here from now on waits for the event, or for all that is on the other stream now.
  /// The host does not block.
  void wait(const Event& event) const;
  void wait(StreamRef other) const;
  /// Waits only if both are in the same capture or in none: a graph cannot depend on work outside it.
  void waitIfSameCapture(StreamRef other) const;
  /// The same, but if only the other is being captured, this stream becomes a branch of that capture.
  void waitOrJoinCapture(StreamRef other) const;

  /// A new event after all that is queued here now.
  Event record() const;
  /// Blocks the host.
  void synchronize() const;

  /// Whether it has unfinished work. It must not be in a capture.
  bool isBusy() const;
  /// The legacy stream counts as capturing while any blocking stream is.
  bool isCapturing() const;
  /// 0 if it is in no capture. Not for the legacy stream.
  CaptureId captureId() const;

  bool operator==(const StreamRef&) const = default;
};

/// If the action throws, synchronizes the streams before the exception goes on. The memory that their work
/// uses may be freed by the unwinding.
void synchronizeOnError(std::span<const StreamRef> streams, const auto& action) {
  try {
    action();
  } catch (...) {
    for (const StreamRef& stream : streams) {
      ignoringErrors([&] {
        if (!stream.isCapturing()) stream.synchronize();
      });
    }
    throw;
  }
}

}  // namespace gpuctx::detail
