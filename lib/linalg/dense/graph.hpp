#pragma once

#include <gpuctx/buffer.hpp>

#include <functional>

namespace gpuctx::detail {

/// A CUDA graph of cuBLAS calls and copies on one device. The device must be current when the graph is
/// created, launched and destroyed.
class Graph {
 public:
  /// Captures the work that `record` queues. Its handle and stream are not the device's main ones.
  Graph(Device& device, const std::function<void(cublasHandle_t, cudaStream_t)>& record);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  /// Launches on the device's main stream.
  void launch() const;

 private:
  DeviceMemory workspace_;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace gpuctx::detail
