#include "bench/chart.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace unspool::bench {

std::string DrawChart(const std::string& title,
                      const std::vector<BarGroup>& groups) {
  constexpr int kWidth = 720;
  constexpr int kBarStart = 190;
  constexpr int kLongestBar = 470;
  constexpr int kLine = 19;
  double longest = 1;
  for (const BarGroup& group : groups) {
    for (const Bar& bar : group.bars) longest = std::max(longest, bar.ratio);
  }

  std::ostringstream body;
  int y = kLine + 6;
  const auto write = [&](long x, const char* style, const std::string& text) {
    body << "<text x='" << x << "' y='" << y << "'" << style << ">" << text
         << "</text>\n";
  };
  write(12, " font-size='15'", title);
  for (const BarGroup& group : groups) {
    y += kLine + 10;
    write(12, " font-weight='bold'", group.title);
    for (const Bar& bar : group.bars) {
      y += kLine;
      write(kBarStart - 8, " text-anchor='end'", bar.name);
      const long width = std::lround(kLongestBar * bar.ratio / longest);
      body << "<rect x='" << kBarStart << "' y='" << y - 12 << "' width='"
           << width << "' height='15' fill='"
           << (bar.ratio >= 1 ? "#0b6bcb" : "#a9b1ba") << "'/>\n";
      std::ostringstream label;
      label << std::fixed << std::setprecision(1) << bar.ratio;
      write(kBarStart + width + 6, "", label.str());
    }
  }
  return "<svg xmlns='http://www.w3.org/2000/svg' width='" +
         std::to_string(kWidth) + "' height='" + std::to_string(y + kLine) +
         "' font-family='sans-serif' font-size='13'>\n"
         "<rect width='100%' height='100%' fill='white'/>\n" +
         body.str() + "</svg>\n";
}

}  // namespace unspool::bench
