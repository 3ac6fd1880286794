#pragma once

#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// A stream that nothing is ordered with unless asked.
class SideStream {
 public:
  explicit SideStream(Device& device) : queue_{device.cudaContext(), nullptr} {
    const ContextScope scope(queue_.context);
    check(cudaStreamCreateWithFlags(&queue_.stream, cudaStreamNonBlocking), "creating a stream");
  }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  ~SideStream() {
    const ContextScope scope(queue_.context);
    clearLastError(cudaStreamSynchronize(get()));
    clearLastError(cudaStreamDestroy(get()));
  }

  cudaStream_t get() const { return queue_.stream; }
  Queue queue() const { return queue_; }

 private:
  Queue queue_;
};

}  // namespace gpuctx::detail
