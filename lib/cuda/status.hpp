#pragma once

#include <gpuctx/check.hpp>

#include <driver_types.h>
#include <string>

namespace gpuctx::detail {

/// "cudaErrorNoDevice (no CUDA-capable device is detected)".
std::string describe(cudaError_t status);

/// The Error for a failure of the runtime: "<what> failed: <status>", and whether that is fatal.
Error cudaFailure(cudaError_t status, int gpu, const std::string& what);

/// Clears the runtime's last error if it is this status, which gpuctx has handled and the user must not see.
void clearLastError(cudaError_t status);

/// For clean-up, which must not throw even if the host is out of memory. Work that has failed is no longer
/// running, and the next wait reports it.
void ignoringErrors(const auto& action) noexcept {
  try {
    action();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace gpuctx::detail
