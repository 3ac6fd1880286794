#pragma once

// Plain CUDA for tests, the same on a GPU and on the simulator.

#include <gpuctx/check.hpp>

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <functional>
#include <memory>
#include <vector>

#include "support/errors.hpp"
#include "support/process.hpp"

namespace gpuctx::test {

bool simulated();
/// Whether the GPUs are contexts on one GPU.
bool onContexts();
/// Sets the simulator's faults from now on.
void setFaults(const std::string& list);
/// Returns the name of the call that the fault fail-call has failed since then, or an empty string.
std::string failedCall();
/// The simulator's count of live objects of a kind on a GPU.
long liveCount(const char* kind, int ordinal);

template <class Function>
Function driverFunction(const char* name, unsigned version) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr));
  return reinterpret_cast<Function>(address);
}

CUcontext currentContext();
void setContext(CUcontext context);
bool hasContext(int ordinal);

/// Queues a host function.
void queue(cudaStream_t stream, std::function<void()> work);
/// Delays a stream, so that a missing wait causes a wrong result on a real GPU.
void delay(cudaStream_t stream);

/// Device memory on the GPU that is current at construction.
template <class T>
class Array {
 public:
  explicit Array(std::size_t size) : size_(size) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size * sizeof(T)));
    memory_.reset(static_cast<T*>(memory), [context = currentContext()](T* ending) {
      CUcontext previous = currentContext();
      setContext(context);
      cudaFree(ending);
      setContext(previous);
    });
  }
  explicit Array(const std::vector<T>& values) : Array(values.size()) {
    check(cudaMemcpy(data(), values.data(), bytes(), cudaMemcpyHostToDevice));
    check(cudaStreamSynchronize(nullptr));
  }

  T* data() const { return memory_.get(); }
  std::size_t bytes() const { return size_ * sizeof(T); }
  std::vector<T> read(cudaStream_t stream = nullptr) const {
    std::vector<T> values(size_);
    check(cudaMemcpyAsync(values.data(), data(), bytes(), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    return values;
  }

 private:
  std::size_t size_;
  std::shared_ptr<T> memory_;
};

/// A stream of the current GPU.
std::shared_ptr<CUstream_st> makeStream(unsigned flags = cudaStreamNonBlocking);

/// The graph of what `record` queues on a stream, captured in the global mode.
std::shared_ptr<CUgraphExec_st> capture(cudaStream_t stream, const std::function<void()>& record);

/// Skips the test unless CUDA shows this many GPUs; returns how many it shows.
int needGpus(int count);

}  // namespace gpuctx::test
