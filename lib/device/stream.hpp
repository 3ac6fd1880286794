#pragma once

#include "device/order.hpp"

namespace gpuctx::detail {

/// A stream that nothing is ordered with unless asked. Its device is current when it is made and destroyed.
class SideStream {
 public:
  explicit SideStream(Device& device) : queue_{device.cudaContext(), nullptr} {
    check(cudaStreamCreateWithFlags(&queue_.stream, cudaStreamNonBlocking), "creating a stream");
  }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  ~SideStream() {
    forget(cudaStreamSynchronize(get()));
    forget(cudaStreamDestroy(get()));
  }

  cudaStream_t get() const { return queue_.stream; }
  Queue queue() const { return queue_; }

 private:
  Queue queue_;
};

}  // namespace gpuctx::detail
