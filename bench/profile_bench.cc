// What a sample costs, beside an empty handler, gperftools' profiler and perf.
#include <cstdio>
#include <string>
#include <vector>

#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

constexpr char kWorkload[] = "bench/profile_workload";
// gperftools' timer cannot pass the kernel's tick.
constexpr char kRate[] = "250";

struct Profiler {
  std::string name;
  std::vector<std::string> before = {};
  std::vector<std::string> after = {};
  std::vector<std::string> variables = {};
  // What precedes the number of samples on its standard error.
  std::string count_label = {};
};

test::Outcome RunWork(const Profiler& profiler, const std::string& work) {
  std::vector<std::string> command = profiler.before;
  command.insert(command.end(), {kWorkload, work});
  command.insert(command.end(), profiler.after.begin(), profiler.after.end());
  test::Outcome outcome =
      test::RunCommand(command, {.variables = profiler.variables});
  if (outcome.status != 0) Fail(profiler.name + " failed: " + outcome.errors);
  return outcome;
}

void Measure(benchmark::State& state, const Profiler& profiler,
             const std::string& work) {
  while (state.KeepRunning()) {
    const test::Outcome outcome = RunWork(profiler, work);
    state.counters["result"] = std::stod(outcome.output);
    // A machine's speed drifts, so an unprofiled query follows each one. With
    // two unprofiled ones, this shows the noise.
    if (work == "sqlite") {
      state.counters["slowdown"] =
          state.counters["result"] /
          std::stod(RunWork({"unprofiled"}, work).output);
    }
    if (profiler.count_label.empty()) continue;
    state.counters["samples"] =
        NumberAfter(outcome.errors, profiler.count_label);
    if (state.counters["samples"] < 20)
      Fail(profiler.name + " took too few samples: " + outcome.errors);
    if (profiler.before.empty()) continue;
    if (NumberAfter(outcome.errors, "complete: ") < 99)
      Fail("stacks are incomplete: " + outcome.errors);
    if (profiler.name == "unspool_outside") continue;
    const double cycles_per_microsecond =
        benchmark::CPUInfo::Get().cycles_per_second / 1e6;
    state.counters["cycles"] =
        NumberAfter(outcome.errors, "handler: ") * cycles_per_microsecond;
    state.counters["mean_cycles"] =
        NumberAfter(outcome.errors, "median, ") * cycles_per_microsecond;
  }
}

void Run() {
  const ScratchFolder scratch;
  const std::string& folder = scratch.path();
  const std::vector<std::string> record = {test::UnspoolPath(), "record", "-o",
                                           folder + "/profile.pb.gz"};
  std::vector<std::string> record_at_rate = record;
  record_at_rate.insert(record_at_rate.end(), {"-F", kRate});
  std::vector<std::string> record_fast = record;
  record_fast.insert(record_fast.end(), {"-F", "5000"});
  std::vector<std::string> record_outside = record;
  record_outside.insert(record_outside.end(), {"--sampler", "outside"});
  const Profiler kProfilers[] = {
      {"unprofiled"},
      {"empty_handler", {}, {kRate}},
      {"unspool", record_at_rate, {}, {}, "samples: "},
      {"gperftools",
       {},
       {},
       {"LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=" + folder + "/gperftools",
        std::string("CPUPROFILE_FREQUENCY=") + kRate},
       "bytes = "},
      {"unspool_at_5000_hz", record_fast, {}, {}, "samples: "},
      {"unspool_outside", record_outside, {}, {}, "samples: "},
      {"perf_dwarf",
       {"perf", "record", "-qNB", "--no-bpf-event", "-e", "cpu-clock:u", "-F",
        "499", "--call-graph", "dwarf", "-o", folder + "/perf.data"}},
      {"unspool_by_default", record, {}, {}, "samples: "}};
  for (const std::string work : {"gaps", "sqlite"}) {
    for (const Profiler& profiler : kProfilers) {
      benchmark::RegisterBenchmark(
          ("profile/" + work + "/" + profiler.name).c_str(), Measure, profiler,
          work)
          ->UseRealTime()
          ->Iterations(1)
          ->Unit(benchmark::kMillisecond);
    }
  }
  const Measurements measured = RunBenchmarks();
  if (measured.size() != 2 * std::size(kProfilers)) return;
  const auto counter = [&](const std::string& name,
                           const char* which) -> double {
    return measured.at("profile/" + name).counters.at(which);
  };
  for (const Profiler& profiler : kProfilers) {
    const double taken = 100 * (counter("gaps/" + profiler.name, "result") -
                                counter("gaps/unprofiled", "result"));
    const double slowdown =
        100 * (counter("sqlite/" + profiler.name, "slowdown") - 1);
    std::printf(
        "%-20s takes %5.2f%% of the thread's time; SQLite is %+5.1f%% slower\n",
        profiler.name.c_str(), taken, slowdown);
    if (profiler.name == "unspool_outside")
      ReportAtMost("time taken from outside", taken, 3, "%");
    if (profiler.name != "unspool_by_default") continue;
    ReportAtMost("time taken by default", taken, 2, "%");
    ReportAtMost("slowdown of SQLite by default", slowdown, 2, "%");
  }
  // Between rarer samples, the handler's code and data leave the caches.
  for (const std::string name :
       {"gaps/unspool", "sqlite/unspool", "gaps/unspool_at_5000_hz",
        "sqlite/unspool_at_5000_hz"}) {
    ReportAtMost("handler's median, " + name, counter(name, "cycles"), 3000,
                 " cycles");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
