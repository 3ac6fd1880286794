#pragma once

#include <span>

#include "device/device_state.hpp"

namespace gpuctx::detail {

/// If one device's main or per-thread stream is being captured, the work of the other devices would run at
/// once and be missing from the graph. So their streams are forked from that one, and joined to it again. A
/// main stream that the user has put into a capture is left as it is.
class CaptureBranches {
 public:
  /// Forks. The devices must be locked and have their main streams.
  explicit CaptureBranches(std::span<Device* const> devices);
  void join() const;

 private:
  std::span<Device* const> devices_;  ///< empty if there is no capture
  DeviceState::Branch branch_;
};

}  // namespace gpuctx::detail
