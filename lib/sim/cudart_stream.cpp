// The runtime's streams and host functions.

#include <cuda_runtime_api.h>
#include <algorithm>

#include "scheduler.hpp"

using namespace gpuctx::sim;

namespace {

cudaStream_t createStream(unsigned flags, int priority) {
  require(flags <= cudaStreamNonBlocking);
  const auto stream = Stream::create(currentContext(), flags == cudaStreamDefault);
  stream->priority = std::clamp(priority, -5, 0);
  return streams().add(stream);
}

}  // namespace

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return runtimeCall([&] { *stream = createStream(cudaStreamDefault, 0); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return runtimeCall([&] { *stream = createStream(flags, 0); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return runtimeCall([&] { *stream = createStream(flags, priority); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return runtimeCall([&] {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return streamCall(handle, [&](Stream& stream) {
    streams().remove(handle);
    stream.greenContext.reset();
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned* flags) {
  return streamCall(
      handle, [&](Stream& stream) { *flags = stream.blocking ? cudaStreamDefault : cudaStreamNonBlocking; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return streamCall(handle, [&](Stream& stream) { *priority = stream.priority; });
}

#if CUDART_VERSION >= 12080
cudaError_t cudaStreamGetDevice(cudaStream_t handle, int* device) {
  return streamCall(handle, [&](Stream& stream) { *device = stream.context->ordinal; });
}
#endif

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return streamCall(handle, [](Stream& stream) {
    requireNoCapture();
    synchronize(*stream.context, pendingOn(stream));
  });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return streamCall(handle, [](Stream& stream) {
    requireNoCapture();
    poll(*stream.context, pendingOn(stream), stream.polled);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* data) {
  return streamCall(handle, [&](Stream& stream) {
    require(function);
    enqueue(stream, {[=] { function(data); }});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return streamCall(handle, [&](Stream& stream) {
    require(callback && flags == 0);
    requireNotCapturing(stream);
    enqueue(stream, {[=] { callback(handle, cudaSuccess, data); }});
  });
}
