#pragma once

#include <gpuctx/device.hpp>

#include <memory>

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
  OutsideCapture() { check(cudaThreadExchangeStreamCaptureMode(&mode_), "setting the capture mode"); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { forget(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// The host waits.
void waitFor(Queue queue);

/// All that has been put on a queue so far.
class Point {
 public:
  explicit Point(Queue queue);
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;
  ~Point();

  /// What is put on that queue from now on comes after this point.
  void holdBack(Queue queue) const;

 private:
  Queue queue_;
  std::unique_ptr<const Event> event_;
};

void order(Queue first, Queue then);

/// If the action throws, waits for the queue first, since the memory that its work uses may be about to end.
void leavingNothingQueued(Queue queue, const auto& action) {
  try {
    action();
  } catch (const Error&) {
    ignoringErrors([&] {
      if (!isCaptured(queue)) waitFor(queue);
    });
    throw;
  }
}

}  // namespace gpuctx::detail
