// The runtime's stream capture and graphs.

#include <cuda_runtime_api.h>
#include <algorithm>
#include <span>

#include "report.hpp"
#include "stream.hpp"

using namespace gpuctx::sim;

namespace {

auto& graphs = *new Registry<Graph, cudaGraph_t>("graph");

struct ExecutableGraph {
  /// The stream that runs the nodes of one captured stream. Branches are not ordered with each other, so
  /// their kernels can race, or wait for each other.
  Stream& branch(Stream& launchStream, std::uint64_t capturedStream) {
    if (capturedStream == graph.origin) return launchStream;
    std::shared_ptr<Stream>& stream = branches[{launchStream.contextId, capturedStream}];
    return *(stream ? stream : stream = Stream::create(*launchStream.context, false));
  }

  Graph graph;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<Stream>> branches = {};
  Clock lastLaunch = {};
};

auto& executables = *new Registry<ExecutableGraph, cudaGraphExec_t>("executable graph");

void launchGraph(ExecutableGraph& executable, Stream& stream) {
  const std::vector<Graph::Node>& nodes = executable.graph.nodes;
  for (const Graph::Node& node : nodes) {
    for (const Access& access : node.work.accesses) copyAccess(access.region, access.writes);
  }
  if (stream.capture) {
    for (const Graph::Node& node : nodes) enqueue(stream, node.work);
    return;
  }
  merge(stream.clock, executable.lastLaunch);  // CUDA runs the launches of one graph in turn
  enqueue(stream, {});
  const Clock start = stream.clock;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Clock> ends;  // by captured stream and position
  for (const Graph::Node& node : nodes) {
    Stream& branch = executable.branch(stream, node.stream);
    merge(branch.clock, start);
    for (const auto& [id, position] : node.after) merge(branch.clock, ends[{id, position}]);
    enqueue(branch, node.work);
    ends[{node.stream, node.position}] = branch.clock;
  }
  for (const auto& [node, end] : ends) merge(stream.clock, end);
  enqueue(stream, {});
  executable.lastLaunch = stream.clock;
}

/// Nodes are paired in the order in which they were added.
cudaGraphExecUpdateResult compareForUpdate(std::span<const Graph::Node> old,
                                           std::span<const Graph::Node> next) {
  if (old.size() != next.size()) return cudaGraphExecUpdateErrorTopologyChanged;
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (!old[i].work.kernel != !next[i].work.kernel) return cudaGraphExecUpdateErrorNodeTypeChanged;
    for (std::size_t j = 0; j < i; ++j) {
      if (covers(old[i].after, old[j].stream, old[j].position) !=
          covers(next[i].after, next[j].stream, next[j].position))
        return cudaGraphExecUpdateErrorTopologyChanged;
    }
  }
  return cudaGraphExecUpdateSuccess;
}

/// A node's handle refers to the clock of that node and of all that it depends on.
auto& graphNodes = *new Registry<Clock, cudaGraphNode_t>("graph node");

/// Adds a node by capturing what `queue` puts in a stream of its own.
cudaError_t addNode(cudaGraphNode_t* node, cudaGraph_t graph, std::span<const cudaGraphNode_t> dependencies,
                    const std::function<cudaError_t(cudaStream_t)>& queue,
                    const char* name = __builtin_FUNCTION()) {
  cudaStream_t handle = nullptr;
  const auto beginCapture = [&] {
    const auto stream = Stream::create(currentContext(), false);
    for (cudaGraphNode_t dependency : dependencies) merge(stream->captureClock, *graphNodes.at(dependency));
    stream->capture = graphs.at(graph);
    stream->capture->mode = cudaStreamCaptureModeRelaxed;
    handle = streams().add(stream);
  };
  if (const cudaError_t error = runtimeCall(beginCapture, name)) return error;
  const cudaError_t status = queue(handle);
  const std::lock_guard lock(stateLock());
  Stream& stream = *streams().at(handle);
  stream.capture.reset();
  if (status == cudaSuccess) *node = graphNodes.add(std::make_shared<Clock>(stream.captureClock));
  streams().remove(handle);
  return status;
}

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

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return runtimeCall([&] {
    require(flags == 0);
    *graph = graphs.add(std::make_shared<Graph>());
  });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* dependencies, size_t count) {
  return addNode(node, graph, {dependencies, count}, [](cudaStream_t /*stream*/) { return cudaSuccess; });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, size_t count,
                                   const cudaKernelNodeParams* kernel) {
  return addNode(node, graph, {dependencies, count}, [&](cudaStream_t stream) {
    return cudaLaunchKernel(kernel->func, kernel->gridDim, kernel->blockDim, kernel->kernelParams,
                            kernel->sharedMemBytes, stream);
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, size_t count, void* to,
                                     const void* from, size_t bytes, cudaMemcpyKind kind) {
  return addNode(node, graph, {dependencies, count},
                 [&](cudaStream_t stream) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* dependencies, size_t count,
                                 const cudaHostNodeParams* function) {
  return addNode(node, graph, {dependencies, count}, [&](cudaStream_t stream) {
    return cudaLaunchHostFunc(stream, function->fn, function->userData);
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return runtimeCall(
      [&] { *executable = executables.add(std::make_shared<ExecutableGraph>(*graphs.at(graph))); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* info) {
  return runtimeCall([&] {
    Graph& old = executables.at(executable)->graph;
    const Graph& next = *graphs.at(graph);
    *info = {compareForUpdate(old.nodes, next.nodes), nullptr, nullptr};
    require(info->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
    old = next;
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t handle) {
  return streamCall(handle, [&](Stream& /*stream*/) { executables.at(executable); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return streamCall(handle, [&](Stream& stream) { launchGraph(*executables.at(executable), stream); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtimeCall([&] { graphs.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return runtimeCall([&] { executables.remove(executable); });
}
