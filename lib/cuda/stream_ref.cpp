#include "cuda/stream_ref.hpp"

#include "cuda/event.hpp"

namespace gpuctx::detail {

void StreamRef::wait(const Event& event) const {
  if (event.stream() == *this) return;
  const ContextScope scope(context);
  check(cudaStreamWaitEvent(handle, event.handle()), "ordering two streams");
}

void StreamRef::wait(StreamRef other) const {
  if (other != *this) wait(other.record());
}

void StreamRef::waitIfSameCapture(StreamRef other) const {
  if (captureId() == other.captureId()) wait(other);
}

void StreamRef::waitOrJoinCapture(StreamRef other) const {
  if (const CaptureId own = captureId(); own == 0 || own == other.captureId()) wait(other);
}

Event StreamRef::record() const { return Event(*this); }

void StreamRef::synchronize() const {
  const ContextScope scope(context);
  check(cudaStreamSynchronize(handle), "waiting for its work");
}

bool StreamRef::isBusy() const {
  const ContextScope scope(context);
  const RelaxedCaptureScope relaxed;
  const cudaError_t status = cudaStreamQuery(handle);
  clearLastError(status);
  return status != cudaSuccess;
}

bool StreamRef::isCapturing() const {
  const ContextScope scope(context);
  cudaStreamCaptureStatus capture{};
  const cudaError_t status = cudaStreamIsCapturing(handle, &capture);
  if (status == cudaErrorStreamCaptureImplicit) {
    clearLastError(status);
    return true;
  }
  check(status, "querying a stream's capture");
  return capture != cudaStreamCaptureStatusNone;
}

CaptureId StreamRef::captureId() const {
  const ContextScope scope(context);
  cudaStreamCaptureStatus status{};
  CaptureId id = 0;
  check(cudaStreamGetCaptureInfo(handle, &status, &id), "querying a stream's capture");
  if (status == cudaStreamCaptureStatusNone) return 0;
  return status == cudaStreamCaptureStatusActive ? id : ~CaptureId{};  // an invalidated capture has no id
}

}  // namespace gpuctx::detail
