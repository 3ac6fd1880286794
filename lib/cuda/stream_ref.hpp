#pragma once

#include <gpuctx/device.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "cuda/driver.hpp"
#include "cuda/event.hpp"

namespace gpuctx::detail {

/// A stream with its context, so that it can be used whatever is current.
struct Queue {
  CUcontext context;
  cudaStream_t stream;

  /// A null stream is the legacy default stream of the current context, which is ordered with every
  /// per-thread stream. While this thread's is being captured, it is that one.
  static Queue of(cudaStream_t stream);
  static Queue mainOf(Device& device);
  bool operator==(const Queue&) const = default;
};

/// With its context current. The default stream counts as captured while a blocking stream is.
bool isCapturing(cudaStream_t stream);
bool isCaptured(Queue queue);

using CaptureId = unsigned long long;
/// The capture that a stream other than the legacy one is part of; 0 for none.
CaptureId captureOf(Queue queue);

/// A capture, and its stream from which others branch off.
struct Fork {
  CaptureId capture = 0;
  Queue origin = {};
};

/// While it lasts, this thread may allocate, create handles, and query or wait for streams that are not being
/// captured. Otherwise CUDA would invalidate a capture for that.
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
  bool exchange() { return retryOnce(driver.threadExchangeStreamCaptureMode, &mode_); }

  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  const bool isSet_;
};

/// Whether work that is queued on it is unfinished. It must not be captured.
bool isBusy(Queue queue);

/// The host waits.
void waitFor(Queue queue);

/// The main streams of some devices.
class MainQueues : public std::vector<Queue> {
 public:
  explicit MainQueues(std::span<Device* const> devices) : vector(devices.size()) {
    std::ranges::transform(devices, begin(), [](Device* device) { return Queue::mainOf(*device); });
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
  /// The host waits.
  void wait() const;

 private:
  Queue queue_;
  std::unique_ptr<const Event> event_;
};

void order(Queue first, Queue then);
/// Unless they are in different captures, or only one is captured: a graph cannot depend on work outside it.
void orderIfAlike(Queue first, Queue then);

/// If the action throws, waits for the queues first, since the memory that their work uses may be about to
/// end.
void leavingNothingQueued(std::span<const Queue> queues, const auto& action) {
  try {
    action();
  } catch (...) {
    for (const Queue& queue : queues) {
      ignoringErrors([&] {
        if (!isCaptured(queue)) waitFor(queue);
      });
    }
    throw;
  }
}

}  // namespace gpuctx::detail
