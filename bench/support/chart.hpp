#pragma once

#include <string>
#include <vector>

namespace gpuctx::bench {

struct Series {
  std::string name;
  std::vector<double> values;  ///< for 1, 2, 3, ... devices
};

/// Writes an SVG of speed-ups over the count of devices. The first series is drawn dashed, as the ideal.
void drawSpeedUps(const std::string& path, const std::string& title, const std::vector<Series>& series);

}  // namespace gpuctx::bench
