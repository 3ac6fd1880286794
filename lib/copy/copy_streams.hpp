#pragma once

#include "cuda/side_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {

/// A device's streams for copies that overlap with the work on its main stream.
struct CopyStreams {
  explicit CopyStreams(Device& device) : upload(device), download(device), peer(device) {}
  static CopyStreams& of(Device& device) { return DeviceState::of(device).objects.get<CopyStreams>(); }

  SideStream upload;
  SideStream download;
  SideStream peer;  ///< for copies from other devices
};

}  // namespace gpuctx::detail
