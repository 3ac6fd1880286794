#pragma once

#include <cuda_runtime_api.h>

#include "cuda/status.hpp"

namespace gpuctx::detail {

/// An event of the context that is current when it is made and destroyed.
class Event {
 public:
  explicit Event(unsigned flags = cudaEventDisableTiming) {
    check(cudaEventCreateWithFlags(&event_, flags), "creating an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { clearLastError(cudaEventDestroy(event_)); }

  cudaEvent_t get() const { return event_; }
  void record(cudaStream_t stream) const { check(cudaEventRecord(event_, stream), "recording an event"); }
  /// Holds back what is queued on a stream from now on, until the recorded point is reached.
  void holdBack(cudaStream_t stream) const {
    check(cudaStreamWaitEvent(stream, event_), "ordering two streams");
  }

  bool isReached() const {
    const cudaError_t status = cudaEventQuery(event_);
    if (status != cudaErrorNotReady) check(status, "waiting for its work");
    return status == cudaSuccess;
  }

  /// Both must be complete.
  double secondsSince(const Event& start) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.event_, event_), "timing its work");
    return milliseconds / 1e3;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

}  // namespace gpuctx::detail
