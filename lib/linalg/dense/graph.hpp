#pragma once

#include <gpuctx/buffer.hpp>

#include <functional>

namespace gpuctx::detail {

/// cuBLAS calls and copies on one device, captured once and replayed by one launch. The device is current
/// when it is made, launched and destroyed.
class Graph {
 public:
  /// `record` queues the work, with a handle and a stream that are not the device's main ones.
  Graph(Device& device, const std::function<void(cublasHandle_t, cudaStream_t)>& record);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  /// On the main stream.
  void launch() const;

 private:
  DeviceMemory workspace_;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace gpuctx::detail
