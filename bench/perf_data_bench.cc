// Reading perf's recording of cc1plus, beside perf script.
#include <string>

#include "bench/allocating_programs.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

void Run() {
  const ScratchFolder scratch;
  const auto shell = [&](const std::string& script) {
    return test::Shell(scratch.path(), "export HOME=$PWD; " + script);
  };
  std::vector<std::string> record = {
      "perf",  "record",      "-qN",
      "-e",    "cpu-clock:u", "--call-graph",
      "dwarf", "-o",          scratch.path() + "/perf.data"};
  for (const Program& program : AllocatingPrograms(scratch.path())) {
    if (program.name == "cc1plus")
      record.insert(record.end(), program.command.begin(),
                    program.command.end());
  }
  if (const test::Outcome outcome = test::RunCommand(record);
      outcome.status != 0)
    Fail("perf failed: " + outcome.errors);
  const auto time = [&](const std::string& script) {
    const auto start = std::chrono::steady_clock::now();
    shell(script);
    return SecondsSince(start) * 1e9;
  };
  RegisterCompared(
      "perf_data/cc1plus",
      [&](benchmark::State& /*state*/) {
        return time(test::UnspoolPath() + " report perf.data -o ours.folded");
      },
      [&] { return time("perf script --no-inline >theirs 2>/dev/null"); });
  for (const auto& [name, measurement] : RunBenchmarks()) {
    ReportAtLeast("speed against perf script",
                  measurement.counters.at("speed_up"), 3, "x");
    ReportAtLeast(
        "whole stacks, against perf script's",
        std::stod(shell("awk '{ all += $NF } /__libc_start_main/ { whole += "
                        "$NF } END { print 100 * whole / all }' ours.folded")),
        std::stod(shell("awk -v RS= '/__libc_start_main/ { ++whole } END { "
                        "print 100 * whole / NR }' theirs")),
        "%");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
