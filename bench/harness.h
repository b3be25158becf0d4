// What every benchmark program shares: running, medians and verdicts.
#ifndef UNSPOOL_BENCH_HARNESS_H_
#define UNSPOOL_BENCH_HARNESS_H_

#include <benchmark/benchmark.h>

#include <map>
#include <string>

namespace unspool::bench {

// The medians over the repetitions of one benchmark.
struct Measurement {
  // Of one iteration, in the benchmark's time unit.
  double time;
  benchmark::UserCounters counters;
};

// By benchmark name. Those that a filter left out are absent.
using Measurements = std::map<std::string, Measurement>;

// Takes Google Benchmark's flags. Unless they say otherwise, repetitions are
// many and interleaved, so that a noisy spell hits all benchmarks alike.
void Initialize(int argc, char** argv);

// Runs the registered benchmarks and prints a line for each.
Measurements RunBenchmarks();

// Each prints a line that starts with "met" or "MISSED", which ./dev bench
// gathers. A miss does not fail the run, since timings depend on the machine.
void ReportAtLeast(const std::string& what, double value, double target,
                   const char* unit);
void ReportAtMost(const std::string& what, double value, double target,
                  const char* unit);

// Ends the run, for a fault that would make its figures meaningless.
[[noreturn]] void Fail(const std::string& why);

// Calls unspool_prepare, which must succeed.
void PrepareOrFail();

// Loads a library without letting its symbols stand in for anyone else's.
void* LoadOrFail(const char* soname);

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_HARNESS_H_
