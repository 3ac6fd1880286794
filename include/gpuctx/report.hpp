#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>

#include <iosfwd>
#include <vector>

namespace gpuctx {

struct DeviceReport {
  int device = 0;
  Index items = 0;
  Index chunks = 0;
  /// By the device's own clock, from the start of its first body to the end of its last work.
  double busySeconds = 0;
};

/// What a run did.
struct RunReport {
  std::vector<DeviceReport> devices;
  /// By the host's clock, not counting the start of devices.
  double seconds = 0;
  /// The part of `seconds` for which the devices were busy, each counted by its score: 1 if none ever idled.
  double efficiency = 0;

  /// The items done by all devices.
  GPUCTX_API Index items() const;
};

/// A table with a line per device.
GPUCTX_API std::ostream& operator<<(std::ostream& out, const RunReport& report);

}  // namespace gpuctx
