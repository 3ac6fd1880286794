#include "support/cuda.hpp"

#include <dlfcn.h>
#include <chrono>
#include <thread>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace gpuctx::test {

bool simulated() { return dlsym(RTLD_DEFAULT, "gpuctxSimCount") != nullptr; }

bool onContexts() { return std::getenv("GPUCTX_CONTEXTS") != nullptr; }

void setFaults(const std::string& list) {
  reinterpret_cast<void (*)(const char*)>(dlsym(RTLD_DEFAULT, "gpuctxSimSetFaults"))(list.c_str());
}

std::string failedCall() {
  const char* name = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "gpuctxSimFailedCall"))();
  return name ? name : "";
}

long liveCount(const char* kind, int ordinal) {
  return reinterpret_cast<long (*)(const char*, int)>(dlsym(RTLD_DEFAULT, "gpuctxSimCount"))(kind, ordinal);
}

CUcontext currentContext() {
  static const auto get = driverFunction<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent", 4000);
  CUcontext context = nullptr;
  get(&context);
  return context;
}

void setContext(CUcontext context) {
  static const auto set = driverFunction<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent", 4000);
  set(context);
}

bool hasContext(int ordinal) {
  unsigned flags = 0;
  int active = 0;
  check(driverFunction<PFN_cuDevicePrimaryCtxGetState_v7000>("cuDevicePrimaryCtxGetState", 7000)(
      ordinal, &flags, &active));
  return active != 0;
}

void queue(cudaStream_t stream, std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](void* data) { (*std::unique_ptr<Work>(static_cast<Work*>(data)))(); };
  CUcontext previous = currentContext();  // if there is none, the runtime makes GPU 0's context current
  auto* queued = new Work(std::move(work));
#ifdef __SANITIZE_ADDRESS__
  __lsan_ignore_object(queued);  // after a fatal error, CUDA never calls the function that deletes it
#endif
  check(cudaLaunchHostFunc(stream, run, queued));
  setContext(previous);
}

void delay(cudaStream_t stream) {
  queue(stream,
        [time = std::chrono::milliseconds(simulated() ? 0 : 20)] { std::this_thread::sleep_for(time); });
}

std::shared_ptr<CUstream_st> makeStream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags));
  return {stream, [context = currentContext()](cudaStream_t ending) {
            CUcontext previous = currentContext();
            setContext(context);
            cudaStreamDestroy(ending);
            setContext(previous);
          }};
}

std::shared_ptr<CUgraphExec_st> capture(cudaStream_t stream, const std::function<void()>& record) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK_NOTHROW(record());
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  return {executable, cudaGraphExecDestroy};
}

int needGpus(int count) {
  int found = 0;
  if (cudaGetDeviceCount(&found) != cudaSuccess) found = 0;
  if (found < count) SKIP("needs " << count << " GPUs, and there are " << found);
  return found;
}

}  // namespace gpuctx::test
