#include <gpuctx/report.hpp>

#include <fmt/format.h>
#include <ostream>

namespace gpuctx {

Index RunReport::items() const {
  Index total = 0;
  for (const DeviceReport& device : devices) total += device.items;
  return total;
}

std::ostream& operator<<(std::ostream& out, const RunReport& report) {
  out << fmt::format("{:>3} {:>14} {:>7} {:>11}\n", "GPU", "items", "chunks", "busy (ms)");
  for (const DeviceReport& line : report.devices) {
    out << fmt::format("{:>3} {:>14} {:>7} {:>11.3f}\n", line.device, line.items, line.chunks,
                       1e3 * line.busySeconds);
  }
  return out << fmt::format("{:.3f} ms in all, efficiency {:.3f}\n", 1e3 * report.seconds, report.efficiency);
}

}  // namespace gpuctx
