// What `unspool record -e heap` costs real programs, beside heaptrack.
#include <algorithm>
#include <cmath>
#include <future>
#include <string>
#include <vector>

#include "bench/allocating_programs.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

using Command = std::vector<std::string>;

Command Joined(Command first, const Command& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

// Adds the time that it takes to `seconds`.
test::Outcome RunTimed(const Command& command, double& seconds) {
  const auto start = std::chrono::steady_clock::now();
  test::Outcome outcome =
      test::RunCommand(command, {.variables = {"PYTHONMALLOC=malloc"}});
  seconds += SecondsSince(start);
  if (outcome.status != 0) Fail(command[0] + " failed: " + outcome.errors);
  return outcome;
}

// A machine's speed drifts by more than is to be measured. So the two runs
// share one CPU at the same time, and their CPU times are compared. That leaves
// out the command, which works on another CPU and names the code afterwards.
void MeasureDefault(benchmark::State& state, const Command& record,
                    const Command& program) {
  const Command timed =
      Joined({"taskset", "-c", "0", "bash", "-c",
              R"(TIMEFORMAT='user: %3U system: %3S'; time "$@")", "bash"},
             program);
  const auto cpu_time = [](const Command& command) {
    double unused = 0;
    const std::string errors = RunTimed(command, unused).errors;
    return NumberAfter(errors, "user: ") + NumberAfter(errors, "system: ");
  };
  while (state.KeepRunning()) {
    auto plain = std::async(std::launch::async, cpu_time, timed);
    const double recorded = cpu_time(Joined(record, timed));
    state.counters["slowdown"] = 100 * (recorded / plain.get() - 1);
  }
}

void MeasureEvery(benchmark::State& state, const Command& record,
                  const Command& program, const std::string& folder) {
  while (state.KeepRunning()) {
    double plain = 0;
    double ours = 0;
    double theirs = 0;
    RunTimed(program, plain);
    const std::string summary =
        RunTimed(Joined(Joined(record, {"--interval", "1"}), program), ours)
            .errors;
    RunTimed({record[0], "report", "--value", "alloc_objects", record.back()},
             ours);
    test::Shell(folder, "rm -f heaptrack.*");
    RunTimed(Joined({"heaptrack", "-o", folder + "/heaptrack"}, program),
             theirs);
    const double their_count = NumberAfter(
        RunTimed({"sh", "-c", R"(heaptrack_print "$0"/heaptrack.*)", folder},
                 theirs)
            .output,
        "\ncalls to allocation functions: ");
    const double count = NumberAfter(summary, "samples: ");
    // Python's and GCC's allocations depend a little on their addresses.
    if (NumberAfter(summary, "complete: ") < 99 ||
        std::abs(count / their_count - 1) > 0.01)
      Fail("heaptrack counts " + std::to_string(their_count) +
           ", but: " + summary);
    state.counters["allocations"] = count;
    state.counters["plain"] = plain;
    state.counters["added"] = ours - plain;
    state.counters["heaptrack_added"] = theirs - plain;
    state.counters["share"] = 100 * (ours - plain) / (theirs - plain);
  }
}

void Run() {
  const ScratchFolder scratch;
  const Command record = {
      test::UnspoolPath(),           "record", "-e", "heap", "-o",
      scratch.path() + "/heap.pb.gz"};
  for (Program& program : AllocatingPrograms(scratch.path())) {
    if (program.name == "node" || program.name == "python3-sqlite3") continue;
    benchmark::RegisterBenchmark(("heap/default/" + program.name).c_str(),
                                 MeasureDefault, record, program.command)
        ->Iterations(1);
    // At -O1, heaptrack's analysis of cc1plus runs out of memory.
    std::ranges::replace(program.command, std::string("-O1"), "-O0");
    benchmark::RegisterBenchmark(("heap/every/" + program.name).c_str(),
                                 MeasureEvery, record, program.command,
                                 scratch.path())
        ->Iterations(1)
        ->Repetitions(3);
  }
  for (const auto& [name, measurement] : RunBenchmarks()) {
    if (name.starts_with("heap/default/")) {
      ReportAtMost("slowdown, " + name, measurement.counters.at("slowdown"), 3,
                   "%");
    } else {
      ReportAtMost("added time against heaptrack's, " + name,
                   measurement.counters.at("share"), 100.0 / 3, "%");
    }
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
