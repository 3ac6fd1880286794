// The runtime's kernel launches, kernel attributes and occupancy.

#include <cuda_runtime_api.h>
#include <span>

#include "kernel_launch.hpp"
#include "registration.hpp"
#include "sim/report.hpp"

using namespace gpuctx::sim;

namespace {

constexpr cudaError_t badShapeError =
    CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;

/// What <<<...>>> passes to the launch. They nest when an argument of one launch makes another.
std::vector<cudaLaunchConfig_t>& pushedConfigurations() {
  // Not destroyed with the thread: the main thread's static destructors may still launch kernels.
  static auto& stacks = *new std::deque<std::vector<cudaLaunchConfig_t>>;
  thread_local auto* stack = [] {
    const std::lock_guard lock(stateLock());
    return &stacks.emplace_back();
  }();
  return *stack;
}

cudaLaunchConfig_t configurationOf(dim3 grid, dim3 block, size_t sharedBytes, cudaStream_t stream) {
  return {grid, block, sharedBytes, stream, nullptr, 0};
}

bool asksForCooperation(const LoadedKernel& kernel, const cudaLaunchConfig_t& configuration) {
  bool isCooperative = false;
  for (const cudaLaunchAttribute& attribute : std::span(configuration.attrs, configuration.numAttrs)) {
    switch (attribute.id) {
      case cudaLaunchAttributeCooperative:
        isCooperative = attribute.val.cooperative != 0;
        break;
      case cudaLaunchAttributeIgnore:
      case cudaLaunchAttributeAccessPolicyWindow:
      case cudaLaunchAttributePriority:
      case cudaLaunchAttributeProgrammaticStreamSerialization:
        break;  // these affect only the speed
      default:
        reportAndExit(fmt::format("{}: launch attribute {} is not simulated; test it on a GPU", kernel.name,
                                  static_cast<int>(attribute.id)));
    }
  }
  return isCooperative;
}

cudaError_t launchRegistered(const void* function, const cudaLaunchConfig_t& configuration, void** arguments,
                             bool isCooperative, const char* name = __builtin_FUNCTION()) {
  const auto launch = [&](Stream& stream) {
    const LoadedKernel& kernel = registeredKernel(function);
    const dim3 grid = configuration.gridDim;
    const dim3 block = configuration.blockDim;
    launchKernel(
        kernel, {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, configuration.dynamicSmemBytes},
        arguments, stream, badShapeError, isCooperative || asksForCooperation(kernel, configuration));
  };
  return streamCall(configuration.stream, launch, name);
}

}  // namespace

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t sharedBytes, cudaStream_t stream) {
  return launchRegistered(function, configurationOf(grid, block, sharedBytes, stream), arguments, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t sharedBytes, cudaStream_t stream) {
  return launchRegistered(function, configurationOf(grid, block, sharedBytes, stream), arguments, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* function,
                                void** arguments) {
  return launchRegistered(function, *configuration, arguments, false);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the code that nvcc generates for <<<...>>> calls these
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedBytes, cudaStream_t stream) {
  pushedConfigurations().push_back(configurationOf(grid, block, sharedBytes, stream));
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* sharedBytes, cudaStream_t* stream) {
  if (pushedConfigurations().empty()) return lastError = cudaErrorMissingConfiguration;
  const cudaLaunchConfig_t configuration = pushedConfigurations().back();
  pushedConfigurations().pop_back();
  *grid = configuration.gridDim;
  *block = configuration.blockDim;
  *sharedBytes = configuration.dynamicSmemBytes;
  *stream = configuration.stream;
  return cudaSuccess;
}

/// A kernel's handle is its host address.
cudaError_t __cudaGetKernel(const void** handle, const void* function) {
  *handle = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* handle, dim3 grid, dim3 block, void** arguments,
                               size_t sharedBytes, cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, sharedBytes, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return runtimeCall([&] {
    const LoadedKernel& kernel = registeredKernel(function);
    *attributes = {};
    attributes->sharedSizeBytes = kernel.staticSharedBytes();
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(kernel.maxDynamicSharedBytes);
    attributes->maxThreadsPerBlock = kernel.maxThreadsPerBlock();
    attributes->numRegs = 32;  // PTX does not tell; this many never limit the occupancy
    attributes->ptxVersion = kernel.requireCode().module.architecture;
    attributes->binaryVersion = kernel.module.context->gpu().model->architecture();
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return runtimeCall([&] {
    LoadedKernel& kernel = registeredKernel(function);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize)
      return kernel.setMaxDynamicSharedBytes(value);
    if (attribute != cudaFuncAttributePreferredSharedMemoryCarveout)
      reportAndExit(
          fmt::format("{}: thread block clusters are not simulated; test it on a GPU", kernel.name));
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*preference*/) {
  return runtimeCall([&] { registeredKernel(function); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t sharedBytes) {
  return runtimeCall(
      [&] { *blocks = registeredKernel(function).blocksPerSM(std::max(threads, 0), sharedBytes); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                   int threads, size_t sharedBytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, sharedBytes);
}
