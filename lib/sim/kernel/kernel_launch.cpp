#include "kernel_launch.hpp"

#include <algorithm>

#include "sim/report.hpp"

namespace gpuctx::sim {
namespace {

constexpr ptx::Dim3 maxGridSize{0x7fffffff, 65535, 65535};
constexpr ptx::Dim3 maxBlockSize{1024, 1024, 64};
constexpr std::size_t maxThreadsPerBlock = 1024;
constexpr std::size_t maxParameterBytes = 32764;

bool fitsWithin(ptx::Dim3 size, ptx::Dim3 limit) {
  return std::ranges::equal(size, limit,
                            [](unsigned length, unsigned most) { return length > 0 && length <= most; });
}

}  // namespace

void launchKernel(const LoadedKernel& kernel, ptx::Launch configuration, void** arguments, Stream& stream,
                  cudaError_t badShape, bool isCooperative) {
  const Context& context = *kernel.module.context;
  if (stream.context != &context) {
    reportAndFail(
        fmt::format("{} is launched on the wrong device: GPU {} is current, but the stream belongs to GPU {}",
                    kernel.name, context.ordinal, stream.context->ordinal),
        cudaErrorInvalidResourceHandle);
  }
  const std::size_t threads = configuration.threadsPerBlock();
  require(fitsWithin(configuration.gridSize, maxGridSize) &&
              fitsWithin(configuration.blockSize, maxBlockSize) && threads <= maxThreadsPerBlock,
          badShape);
  const ptx::Kernel& code = kernel.requireCode();
  const ptx::Definition& definition = *code.entry().definition;
  if (definition.needsClusters)
    reportAndExit(fmt::format("{}: thread block clusters are not simulated; test it on a GPU", kernel.name));
  require(definition.requiredBlock[0] == 0 || definition.requiredBlock == configuration.blockSize);
  const std::size_t blocksPerSM = kernel.blocksPerSM(threads, configuration.dynamicSharedBytes);
  require(blocksPerSM > 0 && code.parameterBytes <= maxParameterBytes);

  configuration.firstSm = stream.firstSm;
  configuration.smCount = stream.smCount > 0 ? stream.smCount : context.gpu().model->sms;
  configuration.maxResidentBlocks = blocksPerSM * configuration.smCount;
  require(!isCooperative || configuration.blockCount() <= configuration.maxResidentBlocks,
          cudaErrorCooperativeLaunchTooLarge);

  require(arguments || configuration.parameters.size() >= code.parameterBytes);
  configuration.parameters.resize(code.parameterBytes);
  for (std::size_t i = 0; arguments && i < code.entry().parameters.size(); ++i) {
    const auto [offset, bytes] = code.entry().parameters[i];
    std::copy_n(static_cast<const std::byte*>(arguments[i]), bytes, configuration.parameters.data() + offset);
  }
  enqueue(stream, {.kernel = std::make_shared<KernelLaunch>(kernel.module.shared_from_this(), kernel,
                                                            std::move(configuration), isCooperative)});
}

}  // namespace gpuctx::sim
