#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>

#include <iosfwd>
#include <vector>

namespace gpuctx {

/// What one device did during a run.
struct DeviceReport {
  int device = 0;    ///< The id of the device.
  Index items = 0;   ///< The number of items that it processed.
  Index chunks = 0;  ///< The number of chunks that those items came in.
  /// The time from the start of its first body to the end of its last work, measured on the GPU.
  double busySeconds = 0;
};

/// How the work and the time of a run were distributed over the devices.
struct RunReport {
  /// One entry for each device that took part.
  std::vector<DeviceReport> devices;
  /// The wall-clock time of the run on the host, excluding the time to start devices.
  double seconds = 0;
  /// The fraction of `seconds` during which the devices were busy, weighted by their scores. It is 1 if no
  /// device was ever idle.
  double efficiency = 0;

  /// Returns the total number of items processed, which is less than n if a loop was stopped early.
  GPUCTX_API Index items() const;
};

/// Prints a table with one line per device.
GPUCTX_API std::ostream& operator<<(std::ostream& out, const RunReport& report);

}  // namespace gpuctx
