#include "support/chart.hpp"

#include <gpuctx/error.hpp>

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

namespace gpuctx::bench {

void drawSpeedUps(const std::string& path, const std::string& title, const std::vector<Series>& series) {
  constexpr std::array colours{"#777777", "#0072b2", "#009e73", "#d55e00", "#cc79a7"};
  const std::size_t count = series.front().values.size();
  double top = 1;
  for (const Series& line : series) top = std::max(top, std::ceil(std::ranges::max(line.values) - 0.05));
  const auto x = [&](std::size_t i) {
    return 70 + 560 * static_cast<double>(i) / static_cast<double>(std::max<std::size_t>(1, count - 1));
  };
  const auto y = [&](double value) { return 370 - 320 * value / top; };

  std::ofstream out(path);
  const auto label = [&](double left, double baseline, const char* anchor, const auto& text) {
    out << fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="{}"><![CDATA[{}]]></text>)", left,
                       baseline, anchor, text)
        << '\n';
  };
  const auto line = [&](const std::string& points, const char* colour, int width, bool dashed) {
    out << fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="{}"{}/>)", points,
                       colour, width, dashed ? R"( stroke-dasharray="6 5")" : "")
        << '\n';
  };
  out << R"(<svg xmlns="http://www.w3.org/2000/svg" width="660" height="420" font-family="sans-serif" font-size="13">)"
      << '\n'
      << R"(<rect width="660" height="420" fill="white"/>)" << '\n';
  label(330, 24, "middle", title);
  label(350, 410, "middle", "Devices");
  label(12, 40, "start", "Speed-up");
  const auto levels = static_cast<int>(top);
  for (int level = 0; level <= levels; level += 1 + levels / 10) {
    line(fmt::format("70,{0:.1f} 630,{0:.1f}", y(level)), "#e0e0e0", 1, false);
    label(60, y(level) + 4, "end", level);
  }
  for (std::size_t i = 0; i < count; i += 1 + count / 20) label(x(i), 390, "middle", i + 1);
  for (std::size_t s = 0; s < series.size(); ++s) {
    std::string points;
    for (std::size_t i = 0; i < count; ++i)
      points += fmt::format("{:.1f},{:.1f} ", x(i), y(series[s].values[i]));
    const double baseline = 72 + 18 * static_cast<double>(s);
    line(points, colours[s % colours.size()], 2, s == 0);
    line(fmt::format("84,{0} 110,{0}", baseline - 4), colours[s % colours.size()], 2, s == 0);
    label(118, baseline, "start", fmt::format("{}: {:.2f}", series[s].name, series[s].values.back()));
  }
  if (!(out << "</svg>\n").flush()) throw Error("cannot write " + path);
}

}  // namespace gpuctx::bench
