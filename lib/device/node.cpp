#include "device/node.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "core/first_error.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

std::string whyNoGpu(cudaError_t status) {
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return "no NVIDIA driver is installed";
  std::string why =
      status == cudaErrorInsufficientDriver
          ? fmt::format("the driver supports CUDA {}.{}, which is too old for CUDA {}", version / 1000,
                        version % 1000 / 10, CUDART_VERSION / 1000)
          : "CUDA shows no GPU: " + describe(status == cudaSuccess ? cudaErrorNoDevice : status);
  if (const char* shown = std::getenv("CUDA_VISIBLE_DEVICES"))
    why += fmt::format("; CUDA_VISIBLE_DEVICES is '{}'", shown);
  return why;
}

}  // namespace

Node::Node(HostCpus& hostCpus, HostThreadPool& threads, std::span<const int> slices)
    : cpus(hostCpus), hostThreads(threads) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  clearLastError(status);
  if (status != cudaSuccess || count == 0) {
    whyEmpty = whyNoGpu(status);
    return;
  }
  watchProcess();
  try {
    loadDriver();
  } catch (const Error& error) {
    whyEmpty = error.what();
    return;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    gpus.push_back(std::make_unique<PhysicalGpu>(*this, ordinal, static_cast<int>(devices.size()), slices));
    std::ranges::copy(gpus.back()->devices, std::back_inserter(devices));
  }
}

Node::~Node() = default;

Device& Node::currentDevice() const {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "reading the current device");
  Device* last = thisThread.device;
  return last && last->ordinal() == ordinal ? *last : *gpus[ordinal]->devices.front();
}

Device* Node::deviceWithCurrentContext() const {
  CUcontext context = nullptr;
  return !gpus.empty() && driver.ctxGetCurrent(&context) == CUDA_SUCCESS && context ? &currentDevice()
                                                                                    : nullptr;
}

void Node::synchronize() const {
  FirstError error;
  for (const auto& gpu : gpus) error.attempt([&] { gpu->synchronize(); });
  error.rethrow();
}

}  // namespace gpuctx::detail
