// The runtime's stream capture and graphs.

#include <cuda_runtime_api.h>
#include <algorithm>

#include "report.hpp"
#include "stream.hpp"

using namespace gpuctx::sim;

namespace {

auto& graphs = *new Registry<Graph, cudaGraph_t>("graph");
auto& executables = *new Registry<Graph, cudaGraphExec_t>("executable graph");

}  // namespace

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return runtimeCall([&] { std::swap(*mode, threadCaptureMode); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return streamCall(handle, [&](Stream& stream) {
    require(!stream.isDefault(), cudaErrorStreamCaptureUnsupported);
    require(!stream.capture, cudaErrorIllegalState);
    static unsigned long long lastId = 0;
    stream.capture =
        std::make_shared<Graph>(Graph{{}, mode, std::this_thread::get_id(), stream.id, ++lastId});
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return streamCall(handle, [&](Stream& stream) {
    require(!stream.isDefault() || !capturesBlockingStream(*stream.context), cudaErrorStreamCaptureImplicit);
    *status = !stream.capture               ? cudaStreamCaptureStatusNone
              : stream.capture->invalidated ? cudaStreamCaptureStatusInvalidated
                                            : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     size_t* nodeCount) {
  if (const cudaError_t error = cudaStreamIsCapturing(handle, status)) return error;
  return streamCall(handle, [&](Stream& stream) {
    if (graph || nodes || nodeCount) reportAndExit("the nodes of a capture are not simulated");
    if (id && stream.capture) *id = stream.capture->id;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* result) {
  return streamCall(handle, [&](Stream& origin) {
    *result = nullptr;
    const auto graph = origin.capture;
    require(graph != nullptr, cudaErrorIllegalState);
    require(graph->origin == origin.id, cudaErrorStreamCaptureUnmatched);
    const bool joined = std::ranges::all_of(graph->nodes, [&](const Graph::Node& node) {
      return origin.captureClock[node.stream] >= node.position;
    });
    graph->open = false;
    for (const auto& stream : allStreams()) {
      if (stream->capture != graph) continue;
      stream->capture.reset();
      stream->captureClock.clear();
    }
    require(!graph->invalidated, cudaErrorStreamCaptureInvalidated);
    require(joined, cudaErrorStreamCaptureUnjoined);
    *result = graphs.add(graph);
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return runtimeCall([&] { *executable = executables.add(graphs.at(graph)); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return streamCall(handle, [&](Stream& stream) {
    for (const Graph::Node& node : executables.at(executable)->nodes) {
      for (const Access& access : node.work.accesses) copyAccess(access.region, access.writes);
      enqueue(stream, node.work);
    }
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtimeCall([&] { graphs.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return runtimeCall([&] { executables.remove(executable); });
}
