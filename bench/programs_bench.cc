// Captures in real programs, beside libunwind's: at every malloc, and in a
// timer's handler.
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>
#include <string>

#include "bench/allocating_programs.h"
#include "bench/chart.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

struct Row {
  std::string name() const { return probe + "/" + program; }

  std::string probe;
  std::string program;
  double target_speed_up;
};

// Returns the seconds of one capture by unspool.
double Measure(benchmark::State& state, const Row& row,
               const Program& program) {
  const test::Outcome outcome = test::RunCommand(
      program.command,
      {.variables = {
           "LD_PRELOAD=" + test::AbsolutePath("bench/libcapture_probe.so"),
           "PROBE=" + row.probe,
           // As heap profilers ask. Otherwise small objects bypass malloc.
           "PYTHONMALLOC=malloc"}});
  double captures = 0;
  double frames = 0;
  double wrong = 0;
  double whole = 0;
  double ours = 0;
  double theirs = 0;
  std::istringstream line(outcome.errors);
  line >> captures >> frames >> wrong >> whole >> ours >> theirs;
  if (outcome.status != 0 || !line || captures == 0)
    Fail(row.name() + " failed: " + outcome.errors);
  if (wrong != 0 || whole < 0.98 * captures)
    Fail(row.name() + " has wrong or short traces: " + outcome.errors);
  state.counters["captures"] = captures;
  state.counters["depth"] = frames / captures;
  state.counters["libunwind_ns"] = theirs;
  state.counters["speed_up"] = theirs / ours;
  return ours * 1e-9;
}

// If ./dev bench has named a file, and every row was measured.
void SaveChart(std::span<const Row> rows, const Measurements& measurements) {
  const char* const path = std::getenv("UNSPOOL_BENCH_CHART");
  if (path == nullptr || measurements.size() != rows.size()) return;
  std::vector<BarGroup> groups;
  for (const Row& row : rows) {
    const std::string title = row.probe == "malloc" ? "At every malloc"
                              : row.probe == "id" ? "A stack ID at every malloc"
                                                  : "In a timer's handler";
    if (groups.empty() || groups.back().title != title)
      groups.push_back({title, {}});
    groups.back().bars.push_back(
        {row.program, measurements.at(row.name()).counters.at("speed_up")});
  }
  if (!(std::ofstream(path)
        << DrawChart("Times as fast as libunwind's unw_backtrace", groups)
        << std::flush))
    Fail(std::string("cannot write ") + path);
}

void Run() {
  const Row rows[] = {
      {"malloc", "sqlite3", 7},   {"malloc", "python3", 7},
      {"malloc", "cc1plus", 3.5}, {"malloc", "python3-sqlite3", 3.5},
      {"timer", "sqlite3", 2},    {"timer", "python3", 2},
      {"timer", "cc1plus", 4},    {"timer", "node", 0.5},
      {"id", "sqlite3", 7},       {"id", "python3", 7},
      {"id", "cc1plus", 3.5}};
  const ScratchFolder folder;
  for (const Program& program : AllocatingPrograms(folder.path())) {
    for (const Row& row : rows) {
      if (row.program != program.name) continue;
      RegisterTimed(row.name(), [=](benchmark::State& state) {
        return Measure(state, row, program);
      });
    }
  }
  const Measurements measurements = RunBenchmarks();
  SaveChart(rows, measurements);
  for (const Row& row : rows) {
    if (const auto found = measurements.find(row.name());
        found != measurements.end())
      ReportAtLeast("speed-up over libunwind, " + row.name(),
                    found->second.counters.at("speed_up"), row.target_speed_up,
                    "x");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
