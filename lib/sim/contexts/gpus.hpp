#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

// A preload that shows the first real GPU as several. GPU 0 is its primary context, and each of the others is
// a context of its own. It replaces only the calls that take or give a device's number.

/// The runtime's own function. CUDA's headers may rename it, so the name is expanded before it is quoted.
#define REAL(function) REAL_NAMED(function)
#define REAL_NAMED(function)                                                                    \
  ([] {                                                                                         \
    static const auto found = reinterpret_cast<decltype(&(function))>(realFunction(#function)); \
    return found;                                                                               \
  }())

/// The driver's own function, as it was in that version of CUDA.
#define DRIVER(function, version)                                                          \
  ([] {                                                                                    \
    static const auto found =                                                              \
        reinterpret_cast<PFN_##function##_v##version>(driverFunction(#function, version)); \
    return found;                                                                          \
  }())

namespace gpuctx::contexts {

constexpr int mostGpus = 64;

void* realFunction(const char* name);
void* driverFunction(const char* name, unsigned version);

int gpuCount();
inline bool exists(int ordinal) { return ordinal >= 0 && ordinal < gpuCount(); }
/// What to tell CUDA for a GPU: 0, or a number that it refuses with its own error.
int realOrdinal(int ordinal);

/// Makes the context if need be, and leaves the current one as it is.
CUresult start(int ordinal, CUcontext* context);
bool isStarted(int ordinal);
/// 0 for no context, and for one that the program has made itself.
int ordinalOf(CUcontext context);
int currentOrdinal();
/// The GPU that has allocated some memory.
int ownerOf(const void* pointer);

/// Contexts of one GPU can always reach each other's memory, so peer links are only recorded.
bool canAccessPeer(int from, int to);
cudaError_t setPeerAccess(int to, bool enabled);

}  // namespace gpuctx::contexts
