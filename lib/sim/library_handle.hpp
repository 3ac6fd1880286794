#pragma once

#include <cuComplex.h>
#include <complex>

#include "counters.hpp"
#include "scheduler.hpp"

namespace gpuctx::sim {

/// The type that does the arithmetic for one of CUDA's.
template <class T>
using Value =
    std::conditional_t<std::is_same_v<T, cuComplex>, std::complex<float>,
                       std::conditional_t<std::is_same_v<T, cuDoubleComplex>, std::complex<double>, T>>;

/// What handles of cuBLAS and cuSPARSE have in common.
struct LibraryHandle : ContextObject {
  LibraryHandle(const char* name, std::size_t deviceBytes)
      : ContextObject(currentContext()), library(name), bytes(deviceBytes), counter(name, *context) {
    requireNoCapture();
    context->reserveMemory(bytes);
  }

  const char* library;
  std::size_t bytes;
  InstanceCounter counter;
  cudaStream_t stream = nullptr;
  bool scalarsOnDevice = false;

  void requireCurrent() const {
    requireAlive("handle");
    if (const Context& current = currentContext(); &current != context) {
      reportAndFail(fmt::format("a {} handle of GPU {} is used on the wrong device: GPU {} is current",
                                library, context->ordinal, current.ordinal));
    }
  }

  void destroy() const {
    requireCurrent();
    wait(pendingIn(*context));
    context->usedBytes -= bytes;
  }
};

}  // namespace gpuctx::sim
