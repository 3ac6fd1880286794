#pragma once

#include <gpuctx/context.hpp>

#include <algorithm>
#include <vector>

namespace gpuctx::detail {

/// The given devices, followed by those that have items in the split. None is listed twice.
inline std::vector<Device*> devicesOf(const Split& split, std::vector<Device*> devices = {}) {
  for (const Share& share : split) {
    Device* device = &GpuContext::instance().device(share.device);
    if (!share.range.empty() && !std::ranges::contains(devices, device)) devices.push_back(device);
  }
  return devices;
}

}  // namespace gpuctx::detail
