#pragma once

#include <gpuctx/device.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "core/scratch.hpp"
#include "device/driver.hpp"
#include "device/event.hpp"

namespace gpuctx::detail {

/// A stream with its context, so that it can be used whatever is current.
struct Queue {
  CUcontext context;
  cudaStream_t stream;

  /// A null stream is the default stream of the current context.
  static Queue of(cudaStream_t stream);
  static Queue mainOf(Device& device);
  bool operator==(const Queue&) const = default;
};

/// With its context current. The default stream counts as captured while a blocking stream is.
bool isCapturing(cudaStream_t stream);
bool isCaptured(Queue queue);

/// While it lasts, this thread's calls to pools and its questions about streams do not spoil the capture of
/// another stream, as CUDA would otherwise make them.
class OutsideCapture {
 public:
  OutsideCapture() : isSet_(exchange()) {}
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() {
    if (isSet_) exchange();
  }

 private:
  /// A failure is not thrown, since that would keep memory from being freed.
  bool exchange() {
    const cudaError_t status = cudaThreadExchangeStreamCaptureMode(&mode_);
    forget(status);
    return status == cudaSuccess;
  }

  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  const bool isSet_;
};

/// The host waits.
void waitFor(Queue queue);

/// Those of some devices, or of things that each have one.
class MainQueues : public Scratch<Queue> {
 public:
  template <class DeviceOf = std::identity>
  explicit MainQueues(const auto& items, DeviceOf deviceOf = {}) : Scratch(items.size()) {
    std::ranges::transform(items, begin(), [](Device* device) { return Queue::mainOf(*device); }, deviceOf);
  }

  void wait() const { std::ranges::for_each(*this, waitFor); }
};

/// All that has been put on a queue so far.
class Point {
 public:
  explicit Point(Queue queue);
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;
  ~Point();

  /// To the present end of a queue of the same context. What it has held back is not affected.
  void moveTo(Queue queue);
  /// What is put on that queue from now on comes after this point.
  void holdBack(Queue queue) const;

 private:
  Queue queue_;
  std::unique_ptr<const Event> event_;
};

void order(Queue first, Queue then);

/// If the action throws, waits for the queues first, since the memory that their work uses may be about to
/// end.
void leavingNothingQueued(std::span<const Queue> queues, const auto& action) {
  try {
    action();
  } catch (const Error&) {
    for (const Queue& queue : queues) {
      ignoringErrors([&] {
        if (!isCaptured(queue)) waitFor(queue);
      });
    }
    throw;
  }
}

}  // namespace gpuctx::detail
