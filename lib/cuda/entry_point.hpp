#pragma once

#include <gpuctx/check.hpp>

#include <cuda_runtime_api.h>

#include "core/errors.hpp"

namespace gpuctx::detail {

/// Converts to a pointer to any function.
struct EntryPoint {
  void* address;

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }
};

/// A function of the driver. `version` is the one in its type: a later one could give another signature.
inline EntryPoint entryPoint(const char* name, unsigned version) {
  void* address = nullptr;
  cudaDriverEntryPointQueryResult result{};
  check(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, &result),
        fmt::format("looking up {} in the driver", name));
  if (!address)
    throwNoDevice(fmt::format("the driver lacks {}; gpuctx needs a driver for CUDA 12.6 or later", name));
  return {address};
}

}  // namespace gpuctx::detail
