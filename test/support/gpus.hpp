#pragma once

#include <gpuctx/gpuctx.hpp>

#include <thread>

#include "support/cuda.hpp"

namespace gpuctx::test {

/// The context with all devices active and no context current. Skips the test if it has fewer devices.
inline GpuContext& allGpus(int leastDevices = 1) {
  GpuContext& gpus = GpuContext::instance();
  if (gpus.deviceCount() < leastDevices)
    SKIP("needs " << leastDevices << " devices, and there are " << gpus.deviceCount());
  gpus.setActiveGPUs("all");
  setContext(nullptr);
  return gpus;
}

inline Device& lastDevice() { return allGpus().device(GpuContext::instance().deviceCount() - 1); }

inline std::vector<double> equalWeights() {
  return std::vector(GpuContext::instance().activeGPUs().size(), 1.0);
}

/// Returns a split with one item for each active device, so that item i belongs to share i.
inline Split oneEach(GpuContext& gpus) {
  return gpus.split(std::ssize(gpus.activeGPUs()), {.weights = equalWeights()});
}

inline void onNewThread(const std::function<void()>& action) { std::thread(action).join(); }

inline const auto doNothing = [](Device& /*device*/, Range /*range*/) {};

}  // namespace gpuctx::test
