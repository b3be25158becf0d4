// Draws ratios as groups of bars.
#ifndef UNSPOOL_BENCH_CHART_H_
#define UNSPOOL_BENCH_CHART_H_

#include <string>
#include <vector>

namespace unspool::bench {

struct Bar {
  std::string name;
  double ratio;
};

struct BarGroup {
  std::string title;
  std::vector<Bar> bars;
};

// Returns SVG. No text may hold markup.
std::string DrawChart(const std::string& title,
                      const std::vector<BarGroup>& groups);

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_CHART_H_
