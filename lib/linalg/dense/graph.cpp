#include "linalg/dense/graph.hpp"

#include <cublas_v2.h>

#include "cuda/side_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// Without a workspace, a captured cuBLAS call would add allocations to the graph.
constexpr Index workspaceBytes = Index{4} << 20;

}  // namespace

Graph::Graph(Device& device, const std::function<void(cublasHandle_t, cudaStream_t)>& record)
    : workspace_(device, nullptr, workspaceBytes, 1) {
  // Capturing a blocking stream would make default-stream calls fail on all threads.
  Lease lease = device.lease();
  const SideStream side(device, DeviceState::of(device).greenContext());
  cudaStream_t stream = side.handle;
  check(cublasSetStream(lease.cublas(), stream), "setting up a handle");
  check(cublasSetWorkspace(lease.cublas(), workspace_.data(), workspace_.bytes()), "setting up a handle");
  const std::lock_guard lock(DeviceState::of(device).gpu.captureMutex);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "capturing a graph");
  std::exception_ptr failure;
  try {
    record(lease.cublas(), stream);
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t graph = nullptr;
  cudaError_t status = cudaStreamEndCapture(stream, &graph);
  cublasSetStream(lease.cublas(), lease.stream());
  if (status == cudaSuccess && !failure) status = cudaGraphInstantiate(&executable_, graph, 0);
  if (graph) clearLastError(cudaGraphDestroy(graph));
  clearLastError(status);
  if (failure) std::rethrow_exception(failure);
  check(status, "instantiating a graph");
}

Graph::~Graph() { clearLastError(cudaGraphExecDestroy(executable_)); }

void Graph::launch() const {
  check(cudaGraphLaunch(executable_, workspace_.device().stream()), "launching a graph");
}

}  // namespace gpuctx::detail
