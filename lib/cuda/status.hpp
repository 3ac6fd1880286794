#pragma once

#include <gpuctx/check.hpp>

#include <driver_types.h>
#include <string>

namespace gpuctx::detail {

/// "cudaErrorNoDevice (no CUDA-capable device is detected)".
std::string describe(cudaError_t status);

/// The same for a status of cuBLAS, cuSPARSE or any other library.
std::string describeOther(Error::Library library, std::string_view type, int status);

/// The Error for a failure of the runtime: "<what> failed: <status>", and whether that is fatal.
Error failure(cudaError_t status, int gpu, const std::string& what);

/// Takes a status that gpuctx has dealt with out of the last error, where the user would find it.
void clearLastError(cudaError_t status);

/// For clean-up, which must not throw even if the host is out of memory. Work that has failed has ended too,
/// and the next wait reports it.
void ignoringErrors(const auto& action) noexcept {
  try {
    action();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace gpuctx::detail
