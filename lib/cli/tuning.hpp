#pragma once

// The thresholds below which `gpuctx check` calls a node slow. They were chosen, not fitted to measurements.

namespace gpuctx::detail::tuning {

/// As a fraction of the device's score. A healthy GPU reaches about three quarters of it in `gpuctx check`.
inline constexpr double checkMinFractionOfScore = 0.4;
/// As a fraction of the fastest host link among the node's GPUs of the same model.
inline constexpr double checkMinFractionOfBestLink = 0.5;
/// In bytes per second. This is just over the nominal rate of four PCIe 3 lanes.
inline constexpr double checkMinLinkBytesPerSecond = 4e9;

}  // namespace gpuctx::detail::tuning
