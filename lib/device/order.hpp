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

}  // namespace gpuctx::detail
